import js from "@eslint/js";

// tsc knows which globals the browser and Node have, and eslint does not.
export default [js.configs.recommended, { rules: { "no-undef": "off", eqeqeq: "error", "prefer-const": "error" } }];
