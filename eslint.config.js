import js from '@eslint/js';

export default [
  { ignores: ['target/'] },
  js.configs.recommended,
  // tsc checks the names in these, against the browser's and Node's own.
  { files: ['crates/web/assets/*.js', 'tests/dashboard/*.js'], rules: { 'no-undef': 'off' } },
];
