// The shapes that the page scripts share with each other and with the host.

/** The binding through which a document talks to the host. */
declare function rutterSend(json: string): void;
/** Whether no person can be using this browser, so that all real input is the host's. */
declare const UNATTENDED: boolean;
/** Properties of elements, each with the name that stands for it when the scripts run. */
declare const ALIASED: [string, string][];
/** One of the debugger's helpers. */
declare function getEventListeners(target: EventTarget): Record<string, unknown[]>;

interface Window {
  navigation?: EventTarget;
}

/** Literal pieces of text with a wildcard between each two. */
type Pattern = string[];

type Locator =
  | { by: 'role'; role: string; name: Pattern | null }
  | { by: 'field'; label: Pattern }
  | { by: 'text'; words: Pattern }
  | { by: 'testId'; id: string }
  | { by: 'css'; selector: string }
  | { by: 'within'; outer: Locator; inner: Locator }
  | { by: 'having'; target: Locator; words: Pattern }
  | { by: 'nth'; target: Locator; n: number }
  | { by: 'element'; id: string }
  // The rest cannot be written in a workflow.
  | { by: 'option'; of: string; name: Pattern | null }
  | { by: 'pressable' };

type Part = 'Content' | 'Value' | 'Href' | { Attr: string } | { Optional: Part };
type Column = { name: string; locator: Locator; part: Part };
type Point = { x: number; y: number };

/** What a question to a frame wants to know of each match. */
type Detail = 'none' | 'label' | 'enabled' | 'focused' | 'inView' | 'content' | 'size' | 'prose';
type Question = { locator: Locator; detail: Detail };

type Standing = {
  /** How well the name fits. Only the best matches count. */
  rank: number;
  /** Whether it takes part in the layout but cannot be seen: transparent, or empty. */
  faint: boolean;
  /** The id of the modal dialog that hides it. */
  behind: string | null;
};
/** A match in another frame. `via` finds it there. */
type FarMatch = Standing & { id: string; via: Locator; detail: unknown };
/** For a match in another frame, `element` is the frame that leads to it. */
type Match = Standing & { element: Element; far?: FarMatch };

type Probe =
  | { kind: 'visible' | 'hidden' | 'enabled' | 'focused' | 'inView'; of: Locator }
  | { kind: 'appears' | 'changes' | 'resizes'; of: Locator }
  | { kind: 'url' | 'title'; of: Pattern }
  | { kind: 'store' | 'pageEvent'; of: string }
  | { kind: 'idle'; of?: undefined };
/** `baseline` is what a `changes` watch saw in an earlier document. */
type Armed = { id: number; probe: Probe; baseline?: string | null };

type Overlay = { id: string; text: string; controls: { element: string; role: string; name: string }[] };

type Intent =
  | 'click'
  | 'doubleClick'
  | 'rightClick'
  | 'hover'
  | 'grab'
  | 'drop'
  | 'fill'
  | 'type'
  | 'press'
  | 'select'
  | 'check'
  | 'uncheck'
  | 'upload';

/** One try at a target. Times are in milliseconds. */
type Errand = {
  ticket: number;
  /** How long this try may wait. */
  timeout: number;
  /** How long the earlier tries took. */
  waited: number;
  /** The longest that anything may hold the gesture up without failing it. */
  patience: number;
  locator: Locator;
  /** The match that the top document chose, when the errand is passed to a frame. */
  only: string | null;
  endure: string[];
  arm: Armed[];
};
type AimErrand = Errand & {
  intent: Intent;
  option: Pattern | null;
  withForm: boolean;
  isSecret: boolean;
  refill: boolean;
  hovered: boolean;
  swallowed: number;
  afterScripts: boolean;
};

/** Why a try goes on waiting. */
type Waiting = { is: 'waiting'; why: string };
type Outcome =
  | { is: 'done'; value: unknown }
  | { is: 'far'; locator: Locator; only: string }
  | { is: 'hover'; point: Point }
  | { is: 'wiped'; tickets: number[] }
  | { is: 'covered'; overlay: Overlay }
  | { is: 'late' | 'failed'; why: string };
