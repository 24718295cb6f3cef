//! Tells from a control's name whether pressing it may pay, delete, send or publish.

/// Whole words and phrases, in lower case: a line for each language.
const WORDS: &[&str] = &[
    "pay, buy, purchase, place order, place your order, submit order, confirm order, complete order, order now, \
     book now, confirm payment, submit payment, make payment, make a payment, transfer, withdraw, donate, refund, \
     delete, erase, destroy, remove, wipe, purge, revoke, terminate, deactivate, close account, \
     close my account, cancel subscription, cancel order, send, publish",
    "bezahlen, zahlen, kaufen, bestellen, überweisen, löschen, entfernen, kündigen, senden, absenden, \
     abschicken, veröffentlichen",
    "payer, acheter, commander, supprimer, effacer, résilier, envoyer, publier",
    "pagar, comprar, transferir, eliminar, borrar, enviar, publicar, excluir, apagar, remover",
    "paga, pagare, acquista, compra, elimina, invia, pubblica",
    "betalen, betaal, kopen, afrekenen, verwijderen, verwijder, verzenden, versturen, verstuur, publiceren",
    "betala, köp, radera, ta bort, skicka, publicera, betal, køb, kjøp, slet, slett",
    "zapłać, kup, kupuję, usuń, wyślij, opublikuj, zaplatit, koupit, smazat, odeslat",
    "öde, satın al, sil, gönder, yayınla",
    "оплатить, купить, перевести, удалить, отправить, опубликовать, сплатити, купити, видалити, надіслати",
    "ادفع, شراء, حذف, إرسال, نشر",
];

/// For scripts that put no spaces between words.
const FRAGMENTS: &str = "支付 付款 购买 購買 删除 刪除 发送 發送 发布 發佈 转账 支払 購入 注文を確定 削除 送信 公開する \
    결제 구매 삭제 전송 보내기 게시하기";

/// Whether a control with this name sounds as if it pays, deletes, sends or publishes something.
pub fn sounds_irreversible(name: &str) -> bool {
    let name = name.to_lowercase();
    let words: Vec<_> = name.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()).collect();
    let spaced = format!(" {} ", words.join(" "));
    let stands_alone = |phrase: &str| {
        let mut found = spaced.match_indices(phrase);
        found.any(|(at, _)| spaced[..at].ends_with(' ') && spaced[at + phrase.len()..].starts_with(' '))
    };
    WORDS.iter().flat_map(|language| language.split(", ")).any(|it| spaced.contains(it) && stands_alone(it))
        || !name.is_ascii() && FRAGMENTS.split(' ').any(|fragment| name.contains(fragment))
}

#[cfg(test)]
mod tests {
    use super::sounds_irreversible;

    #[test]
    fn goes_by_whole_words_in_many_languages() {
        for name in ["Pay $12", "DELETE account", "Place  order", "Konto löschen", "立即支付", "send-button"]
        {
            assert!(sounds_irreversible(name), "{name}");
        }
        for name in ["Payments", "Deleted items", "Sender", "Order history", "Save", ""] {
            assert!(!sounds_irreversible(name), "{name}");
        }
    }
}
