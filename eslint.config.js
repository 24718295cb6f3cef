import js from '@eslint/js';
import globals from 'globals';

export default [
  { ignores: ['target/', '.rutter/'] },
  js.configs.recommended,
  { rules: { eqeqeq: 'error', 'no-var': 'error', 'prefer-const': 'error' } },
  { files: ['**/*.js'], languageOptions: { globals: globals.browser } },
  { files: ['**/*.mjs', 'eslint.config.js'], languageOptions: { globals: globals.node } },
  {
    files: ['src/browser/page/*.js'],
    languageOptions: { globals: { rutterSend: 'readonly', UNATTENDED: 'readonly', ALIASED: 'readonly' } },
  },
];
