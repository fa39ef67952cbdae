// Lint rules for all JavaScript and TypeScript in the repository.

import js from '@eslint/js';
import hooks from 'eslint-plugin-react-hooks';
import globals from 'globals';
import typescript from 'typescript-eslint';

export default typescript.config(
  { ignores: ['build/'] },
  js.configs.recommended,
  { rules: { eqeqeq: 'error', 'prefer-const': 'error', 'no-var': 'error' } },
  { files: ['**/*.{js,mjs,cjs}'], languageOptions: { globals: globals.node } },
  // These tests hand functions to the browser, and the SVGs carry a script.
  { files: ['tests/browser/**', 'daemon/format/svg.js'], languageOptions: { globals: globals.browser } },
  {
    files: ['ui/**/*.{ts,tsx}'],
    extends: [typescript.configs.recommendedTypeChecked],
    languageOptions: { parserOptions: { projectService: true } },
    plugins: { 'react-hooks': hooks },
    rules: {
      ...hooks.configs.recommended.rules,
      // Names from profiled programs must stay text.
      'no-restricted-syntax': [
        'error',
        {
          selector: ':matches(Identifier, JSXIdentifier)[name=/innerHTML|outerHTML|AdjacentHTML/i]',
          message: 'Render text through JSX, never as markup.',
        },
      ],
    },
  },
);
