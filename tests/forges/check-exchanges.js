// Checks recorded requests and replies against GitHub's published schemas.
//
// usage: node check-exchanges.js SCHEMAS_FOLDER EXCHANGES.json
// It prints, as JSON, a list of faults for each exchange.

import { readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { join, resolve } from "node:path";
import process from "node:process";
import { URL } from "node:url";
import { isDeepStrictEqual } from "node:util";

/**
 * @typedef {object} Exchange
 * @property {string} method
 * @property {string} path
 * @property {string | null} query
 * @property {number} status
 * @property {{data?: unknown} | null} reply
 */
/** @typedef {any} OpenApi */

const [folder, file] = process.argv.slice(2);
if (!folder || !file) throw new Error("usage: check-exchanges.js SCHEMAS_FOLDER EXCHANGES.json");

/** @param {string} path */
const readJson = (path) => JSON.parse(readFileSync(path, "utf8"));
const octokit = join(folder, "node_modules/@octokit");

/** @type {typeof import("graphql")} */
const graphql = createRequire(resolve(folder, "package.json"))("graphql");
const schema = graphql.buildClientSchema(readJson(join(octokit, "graphql-schema/schema.json")));
/** @type {OpenApi[]} */
const restApis = ["api.github.com", "ghes-3.17"].map((name) =>
  readJson(join(octokit, `openapi/generated/${name}.json`)),
);

// The schema calls a check run's id an Int, but GitHub's ids have outgrown 32 bits.
graphql.GraphQLInt.serialize = (/** @type {unknown} */ value) => {
  if (!Number.isInteger(value)) throw new Error(`${value} is not an integer`);
  return Number(value);
};

/**
 * GitHub's own rule, which its schema cannot state. A list that is only counted needs no size.
 * @type {import("graphql").ValidationRule}
 */
const pagesHoldOneToAHundred = (context) => ({
  Field(field) {
    if (!context.getFieldDef()?.args.some(({ name }) => name === "first")) return;
    const isCount = (/** @type {import("graphql").SelectionNode} */ part) =>
      part.kind === graphql.Kind.FIELD && part.name.value === "totalCount";
    if (field.selectionSet?.selections.every(isCount)) return;
    const size = field.arguments?.find(({ name }) => ["first", "last"].includes(name.value));
    const count = Number(size && graphql.valueFromASTUntyped(size.value));
    if (!(count >= 1 && count <= 100)) {
      context.reportError(new graphql.GraphQLError(`${field.name.value} needs a size of 1 to 100`));
    }
  },
});

/**
 * Runs the query with the reply as its data source. A sound reply comes out as it went in.
 * @param {string} query
 * @param {unknown} data
 * @returns {string[]}
 */
function graphqlFaults(query, data) {
  const document = graphql.parse(query);
  const invalid = graphql.validate(schema, document, [...graphql.specifiedRules, pagesHoldOneToAHundred]);
  if (invalid.length > 0) return invalid.map(String);
  const result = graphql.executeSync({
    schema,
    document,
    rootValue: data,
    fieldResolver: (source, _arguments, _context, info) => source[info.path.key],
    typeResolver: (value, _context, info) => {
      const fragment = info.fieldNodes[0]?.selectionSet?.selections.find(
        (selection) => selection.kind === graphql.Kind.INLINE_FRAGMENT,
      );
      return value.__typename ?? fragment?.typeCondition?.name.value;
    },
  });
  if (result.errors) return result.errors.map(String);
  return isDeepStrictEqual(JSON.parse(JSON.stringify(result.data)), data)
    ? []
    : ["the reply's fields or types are not those that were asked for"];
}

/**
 * Follows a `$ref`, if the part is one.
 * @param {OpenApi} api
 * @param {any} part
 */
const resolved = (api, part) =>
  part?.$ref?.split("/").slice(1).reduce((/** @type {any} */ it, /** @type {string} */ key) => it[key], api) ?? part;

/**
 * The fields of a reply that its schema does not have.
 * @param {OpenApi} api
 * @param {any} schema
 * @param {unknown} value
 * @returns {string[]}
 */
function unknownFields(api, schema, value) {
  const { items, properties } = resolved(api, schema) ?? {};
  if (Array.isArray(value)) return value.flatMap((item) => unknownFields(api, items, item));
  return Object.entries(value instanceof Object ? value : {}).flatMap(([name, inner]) =>
    properties?.[name] ? unknownFields(api, properties[name], inner) : [`there is no field ${name}`],
  );
}

/**
 * @param {Exchange} exchange
 * @returns {string[]}
 */
function restFaults({ method, path, status, reply }) {
  const { pathname, searchParams } = new URL(path, "http://localhost");
  return restApis.flatMap((api) => {
    const template = Object.keys(api.paths).find((candidate) =>
      new RegExp(`^/api/v3${candidate.replace(/\{[^}]+\}/g, "[^/]+")}$`).test(pathname),
    );
    const operation = template && api.paths[template]?.[method.toLowerCase()];
    if (!operation) return [`there is no ${method} ${path}`];
    if (!(status in operation.responses)) return [`${template} does not answer ${status}`];
    const known = operation.parameters.map((/** @type {any} */ it) => resolved(api, it).name);
    const unknown = [...searchParams.keys()].filter((name) => !known.includes(name));
    const schema = resolved(api, operation.responses[status]).content?.["application/json"].schema;
    return [...unknown.map((name) => `there is no parameter ${name}`), ...unknownFields(api, schema, reply)];
  });
}

/** @type {Exchange[]} */
const exchanges = readJson(file);
const faults = exchanges.map((exchange) =>
  exchange.query === null ? restFaults(exchange) : graphqlFaults(exchange.query, exchange.reply?.data),
);
process.stdout.write(JSON.stringify(faults));
