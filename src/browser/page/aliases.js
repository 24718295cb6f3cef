// A form's controls hide its properties by name: with a field named "matches", `form.matches` is that field, and
// no script can undo it. So the host has these scripts use an alias for each property in `ALIASED`, made here.

for (const [name, alias] of ALIASED) {
  const { prototype } = [Node, Element].find((kind) => Object.hasOwn(kind.prototype, name)) ?? Object;
  Object.defineProperty(prototype, alias, Object.getOwnPropertyDescriptor(prototype, name) ?? {});
  Object.defineProperty(Object.prototype, alias, {
    get() {
      return this[name];
    },
  });
}
