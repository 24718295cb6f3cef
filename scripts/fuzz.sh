#!/usr/bin/env bash
# Fuzzes the named targets of src/fuzz.rs, or all, for FUZZ_SECONDS each. Findings go to target/fuzz.
# Only this crate is instrumented, so the ordinary build's dependencies serve, and so does stable Rust.
set -euo pipefail
cd "$(dirname "$0")/.."
# shellcheck source=scripts/packages.sh
. scripts/packages.sh

engine() { find /usr/lib/llvm-*/lib -maxdepth 1 -name libFuzzer.a 2>/dev/null | tail -n 1; }
[ -n "${LIBFUZZER:-$(engine)}" ] || install_packages g++ "$(apt-cache pkgnames libfuzzer- | sort -V | tail -n 1)"
out=$PWD/target/fuzz
mkdir -p "$out"

cargo rustc --lib --crate-type staticlib -- --cfg fuzzing -C passes=sancov-module \
  -Cllvm-args=-sanitizer-coverage-{level=3,inline-8bit-counters,pc-table,trace-compares}
c++ -o "$out/fuzz" "${LIBFUZZER:-$(engine)}" target/debug/librutter.a -Wl,--gc-sections -lpthread -ldl -lm

# Gives a target its first inputs.
seed() {
  case $1 in
    workflow) cp workflows/*.ron tests/bad-workflows/*.ron tests/miniwob/*.ron "$2" ;;
    journal)
      [ -z "$(ls "$2")" ] || return 0
      (cd "$out" && cargo run -q -- demo --faults >/dev/null)
      for run in "$out"/.rutter/runs/*/; do cp "$run/journal.jsonl" "$2/$(basename "$run")"; done
      ;;
    *) awk -v RS= -v to="$2/" '{ printf "%s", $0 > (to NR) }' scripts/fuzz-seeds.txt ;;
  esac
}

[ $# -gt 0 ] || set -- workflow pattern chord journal reply rows
status=0
for target; do
  corpus=$out/corpus/$target
  mkdir -p "$corpus"
  seed "$target" "$corpus"
  FUZZ_TARGET=$target nice "$out/fuzz" "$corpus" -max_total_time="${FUZZ_SECONDS:-120}" -timeout=30 \
    -artifact_prefix="$out/$target-" -print_final_stats=1 2>"$out/$target.log" || status=1
  echo "$target: $(grep -aE 'number_of_executed|Test unit written' "$out/$target.log" | xargs)"
done
exit $status
