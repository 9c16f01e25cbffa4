import js from '@eslint/js';

export default [
    js.configs.recommended,
    {
        // The page's files are joined into one script. tsc checks their names.
        languageOptions: {sourceType: 'script'},
        rules: {
            'no-undef': 'off',
            'no-unused-vars': ['error', {vars: 'local'}],
            'eqeqeq': 'error',
            'no-var': 'error',
            'prefer-const': 'error',
            'max-lines-per-function': ['error', 60],
            'no-restricted-properties': [
                'error',
                {property: 'innerHTML'},
                {property: 'outerHTML'},
                {property: 'insertAdjacentHTML'},
            ],
        },
    },
];
