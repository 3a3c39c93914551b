//! The three streaming APIs that the agents speak.

use serde_json::{Value, json};

use super::Request;

#[derive(Clone, Copy, Debug)]
pub(super) enum Dialect {
    /// Anthropic's Messages API: Claude Code, opencode and aider.
    Messages,
    /// OpenAI's Responses API: Codex.
    Responses,
    Gemini,
}

impl Dialect {
    pub(super) fn of(path: &str) -> Option<Self> {
        match path.split('?').next()?.rsplit(['/', ':']).next()? {
            "messages" => Some(Self::Messages),
            "responses" => Some(Self::Responses),
            "streamGenerateContent" => Some(Self::Gemini),
            _ => None,
        }
    }

    /// The request, and how many of its prompts belong to turns that the model has ended.
    pub(super) fn read(self, path: &str, body: &Value) -> (Request, usize) {
        let (system, history) = match self {
            Self::Messages => (&body["system"], &body["messages"]),
            Self::Responses => (&body["instructions"], &body["input"]),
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
        }
    }

    pub(super) fn run(self, serial: usize, request: &Request, command: &str) -> Vec<Value> {
        let (tool, arguments) = match self {
            Self::Messages => {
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
        let offered = request.tools.iter().find(|name| name.to_lowercase().ends_with(tool));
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
    let name = tool["name"].as_str();
    let Some(members) = tool.get("tools").or(tool.get("functionDeclarations")) else {
        return name.map(str::to_owned).into_iter().collect();
    };
    let prefix = name.map(|name| format!("{name}.")).unwrap_or_default();
    each(members).flat_map(tool_names).map(|member| format!("{prefix}{member}")).collect()
}

fn message(serial: usize, block: Value, delta: Value, stop_reason: &str) -> Vec<Value> {
    let usage = json!({"input_tokens": 1, "output_tokens": 1});
    let id = format!("msg_{serial}");
    let start = json!({"id": id, "type": "message", "role": "assistant", "model": "mock", "content": [], "usage": usage});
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
    let response = json!({"id": format!("resp_{serial}")});
    vec![
        json!({"type": "response.created", "response": response}),
        json!({"type": "response.output_item.done", "item": item}),
        json!({"type": "response.completed", "response": response}),
    ]
}

fn candidate(part: Value) -> Vec<Value> {
    let content = json!({"role": "model", "parts": [part]});
    vec![json!({"candidates": [{"content": content, "finishReason": "STOP"}]})]
}
