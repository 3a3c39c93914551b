//! The four streaming APIs that the agents speak.

use serde_json::{Value, json};

use super::{Request, TOKENS};

/// Stands in an answer for the model that was asked for.
pub(super) const MODEL: &str = "{the model}";

#[derive(Clone, Copy, Debug)]
pub(super) enum Dialect {
    /// Anthropic's Messages API: Claude Code, opencode and aider.
    Messages,
    /// OpenAI's Responses API: Codex.
    Responses,
    Gemini,
    /// OpenAI's Chat Completions API: Copilot, Qwen Code and pi.
    Chat,
}

impl Dialect {
    pub(super) fn of(path: &str) -> Option<Self> {
        match path.split('?').next()?.rsplit(['/', ':']).next()? {
            "messages" => Some(Self::Messages),
            "responses" => Some(Self::Responses),
            "completions" => Some(Self::Chat),
            "streamGenerateContent" => Some(Self::Gemini),
            _ => None,
        }
    }

    /// The request, and how many of its prompts belong to turns that the model has ended.
    pub(super) fn read(self, path: &str, body: &Value) -> (Request, usize) {
        let (system, history) = match self {
            Self::Messages => (&body["system"], &body["messages"]),
            Self::Responses => (&body["instructions"], &body["input"]),
            Self::Chat => (&Value::Null, &body["messages"]),
            Self::Gemini => (&body["systemInstruction"]["parts"], &body["contents"]),
        };
        let mut request = Request {
            model: body["model"].as_str().unwrap_or(path).to_owned(),
            instructions: text(system),
            tools: each(&body["tools"]).flat_map(tool_names).collect(),
            ..Request::default()
        };
        let mut turn_start = 0;
        for entry in each(history) {
            let parts = entry.get("content").or(entry.get("parts")).unwrap_or(entry);
            for part in each(parts) {
                let result = match part["type"].as_str() {
                    _ if entry["role"] == "tool" => Some(text(part)),
                    Some("tool_result") => Some(text(&part["content"])),
                    Some("function_call_output") => Some(text(&part["output"])),
                    _ => part.get("functionResponse").map(|call| call["response"].to_string()),
                };
                match (result, entry["role"].as_str(), text(part)) {
                    (Some(result), ..) => request.results.push((request.prompts.len(), result)),
                    (None, _, words) if words.is_empty() => {}
                    (None, Some("user"), words) => request.prompts.push(words),
                    (None, Some("assistant" | "model"), _) => turn_start = request.prompts.len(),
                    (None, _, words) => request.instructions += &words,
                }
            }
        }
        (request, turn_start)
    }

    pub(super) fn say(self, serial: usize, words: &str) -> Vec<Value> {
        match self {
            Self::Messages => message(
                serial,
                json!({"type": "text", "text": ""}),
                json!({"type": "text_delta", "text": words}),
                "end_turn",
            ),
            Self::Responses => {
                let content = [json!({"type": "output_text", "text": words})];
                response(
                    serial,
                    json!({"type": "message", "role": "assistant", "content": content}),
                )
            }
            Self::Gemini => candidate(json!({"text": words})),
            Self::Chat => completion(serial, json!({"content": words}), "stop"),
        }
    }

    pub(super) fn run(self, serial: usize, request: &Request, command: &str) -> Vec<Value> {
        let (tool, arguments) = match self {
            Self::Chat if request.tools.iter().any(|tool| tool == "run_shell_command") => {
                ("run_shell_command", json!({"command": command, "is_background": false}))
            }
            Self::Messages | Self::Chat => {
                ("bash", json!({"command": command, "description": "A scripted step"}))
            }
            Self::Responses => ("exec_command", json!({"cmd": command, "yield_time_ms": 30_000})),
            Self::Gemini => ("run_shell_command", json!({"command": command})),
        };
        self.call(serial, request, tool, &arguments)
    }

    pub(super) fn call(
        self,
        serial: usize,
        request: &Request,
        tool: &str,
        arguments: &Value,
    ) -> Vec<Value> {
        let fitting = request.tools.iter().filter(|name| name.to_lowercase().ends_with(tool));
        let offered = fitting.min_by_key(|name| name.len());
        let Some(name) = offered else {
            return self.say(serial, &format!("I was offered no tool named {tool}."));
        };
        let id = format!("call_{serial}");
        match self {
            Self::Messages => message(
                serial,
                json!({"type": "tool_use", "id": id, "name": name, "input": {}}),
                json!({"type": "input_json_delta", "partial_json": arguments.to_string()}),
                "tool_use",
            ),
            Self::Responses => {
                let (namespace, name) =
                    name.split_once('.').map_or((None, &**name), |(a, b)| (Some(a), b));
                let arguments = arguments.to_string();
                response(
                    serial,
                    json!({"type": "function_call", "call_id": id, "namespace": namespace, "name": name, "arguments": arguments}),
                )
            }
            Self::Gemini => candidate(json!({"functionCall": {"name": name, "args": arguments}})),
            Self::Chat => {
                let function = json!({"name": name, "arguments": arguments.to_string()});
                let call = json!({"index": 0, "id": id, "type": "function", "function": function});
                completion(serial, json!({"tool_calls": [call]}), "tool_calls")
            }
        }
    }
}

/// The members of a list, or the value alone.
fn each(value: &Value) -> std::slice::Iter<'_, Value> {
    value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice).iter()
}

fn text(value: &Value) -> String {
    let texts = each(value).filter_map(|part| part.as_str().or(part["text"].as_str()));
    texts.collect::<Vec<_>>().join("\n")
}

/// A tool's name, or those of a group of tools, each after the group's name and a dot.
fn tool_names(tool: &Value) -> Vec<String> {
    let name = tool["name"].as_str().or(tool["function"]["name"].as_str());
    let Some(members) = tool.get("tools").or(tool.get("functionDeclarations")) else {
        return name.map(str::to_owned).into_iter().collect();
    };
    let prefix = name.map(|name| format!("{name}.")).unwrap_or_default();
    each(members).flat_map(tool_names).map(|member| format!("{prefix}{member}")).collect()
}

fn message(serial: usize, block: Value, delta: Value, stop_reason: &str) -> Vec<Value> {
    let usage = json!({"input_tokens": TOKENS[0], "output_tokens": TOKENS[1]});
    let id = format!("msg_{serial}");
    let start = json!({"id": id, "type": "message", "role": "assistant", "model": MODEL, "content": [], "usage": usage});
    vec![
        json!({"type": "message_start", "message": start}),
        json!({"type": "content_block_start", "index": 0, "content_block": block}),
        json!({"type": "content_block_delta", "index": 0, "delta": delta}),
        json!({"type": "content_block_stop", "index": 0}),
        json!({"type": "message_delta", "delta": {"stop_reason": stop_reason}, "usage": usage}),
        json!({"type": "message_stop"}),
    ]
}

/// An answer of the Messages API that is not streamed.
pub(super) fn whole_message(words: &str) -> Value {
    let mut whole = message(0, Value::Null, Value::Null, "")[0]["message"].take();
    whole["content"] = json!([{"type": "text", "text": words}]);
    whole["stop_reason"] = "end_turn".into();
    whole
}

fn response(serial: usize, item: Value) -> Vec<Value> {
    let [input, output] = TOKENS;
    let usage =
        json!({"input_tokens": input, "output_tokens": output, "total_tokens": input + output});
    let response = json!({"id": format!("resp_{serial}"), "usage": usage});
    vec![
        json!({"type": "response.created", "response": response}),
        json!({"type": "response.output_item.done", "item": item}),
        json!({"type": "response.completed", "response": response}),
    ]
}

fn candidate(part: Value) -> Vec<Value> {
    let content = json!({"role": "model", "parts": [part]});
    let usage = json!({"promptTokenCount": TOKENS[0], "candidatesTokenCount": TOKENS[1]});
    vec![
        json!({"candidates": [{"content": content, "finishReason": "STOP"}], "usageMetadata": usage}),
    ]
}

fn completion(serial: usize, mut delta: Value, finish_reason: &str) -> Vec<Value> {
    delta["role"] = "assistant".into();
    let chunk = |choice: Value| json!({"id": format!("chat_{serial}"), "object": "chat.completion.chunk", "created": 1, "model": MODEL, "choices": [choice]});
    let ([input, output], mut last) =
        (TOKENS, chunk(json!({"index": 0, "delta": {}, "finish_reason": finish_reason})));
    last["usage"] = json!({"prompt_tokens": input, "completion_tokens": output, "total_tokens": input + output});
    vec![chunk(json!({"index": 0, "delta": delta})), last]
}

/// The status with its headers, and the body, by which both Claude Code and Codex know a plan's limit.
pub(super) fn plan_limit(reset: u64) -> (String, Value) {
    let head = [
        "429 Too Many Requests".to_owned(),
        "x-should-retry: false".to_owned(),
        "anthropic-ratelimit-unified-status: rejected".to_owned(),
        "anthropic-ratelimit-unified-representative-claim: five_hour".to_owned(),
        format!("anthropic-ratelimit-unified-reset: {reset}"),
        "x-codex-primary-used-percent: 100".to_owned(),
        "x-codex-primary-window-minutes: 300".to_owned(),
        format!("x-codex-primary-reset-at: {reset}"),
    ];
    let error = json!({"type": "usage_limit_reached", "message": "the plan has run out", "plan_type": "plus", "resets_at": reset});
    (head.join("\r\n"), json!({"type": "error", "error": error}))
}
