//! `ao mcp`: the operations on sessions as MCP tools, over standard input and output.
//!
//! It is one more client of the daemon. The agent starts it, so it is a process of that agent's
//! session, and the guard treats its calls as the agent's own.

mod tools;

use ao_core::{Error, ErrorCode, Result};
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, Implementation,
    ListToolsResult, PaginatedRequestParams, ServerCapabilities, ServerConfig,
};
use rmcp::service::{RequestContext, ServerInitializeError};
use rmcp::{ErrorData, RoleServer, ServerHandler, ServiceExt};
use serde_json::json;
use tokio::task::{JoinError, spawn_blocking};

use crate::client::Client;

const INSTRUCTIONS: &str = "ao runs coding agents, each as a session with its own git worktree and \
    branch. Name a session by its id or its name. A refusal is final: tell the person.";

#[derive(Debug)]
struct Server(Client);

/// Serves until the agent closes its end.
pub(crate) fn serve(client: Client) -> Result<()> {
    let failed = |error: &dyn std::fmt::Display| {
        Error::new(ErrorCode::InvalidInput, format!("the MCP connection failed: {error}"))
            .hint("`ao mcp` is for an agent to start; docs/agents.md shows how")
    };
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    let runtime = runtime.map_err(|error| failed(&error))?;
    let served = runtime.block_on(async {
        match Server(client).serve(rmcp::transport::stdio()).await {
            Ok(running) => running.waiting().await.map(drop).map_err(|error| failed(&error)),
            Err(ServerInitializeError::ConnectionClosed(_)) => Ok(()),
            Err(error) => Err(failed(&error)),
        }
    });
    // A call may still be waiting for the daemon, which finishes an order without its caller.
    runtime.shutdown_background();
    served
}

impl ServerHandler for Server {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(Implementation::new("ao", env!("CARGO_PKG_VERSION")))
            .with_instructions(INSTRUCTIONS)
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        Ok(ListToolsResult::with_all_items(tools::list()))
    }

    /// A failure is a result, not a protocol error, so that the model reads it.
    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        _: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let (name, client) = (request.name, self.0.clone());
        if !tools::list().iter().any(|tool| tool.name == name) {
            return Err(ErrorData::invalid_params(format!("there is no tool {name:?}"), None));
        }
        let call = move || tools::call(&name, request.arguments.unwrap_or_default(), &client);
        let panicked = |error: JoinError| ErrorData::internal_error(error.to_string(), None);
        let result = match spawn_blocking(call).await.map_err(panicked)? {
            Ok(text) => CallToolResult::success(vec![ContentBlock::text(text)]),
            Err(error) => CallToolResult::error(vec![ContentBlock::text(json!(error).to_string())]),
        };
        Ok(result.into())
    }
}
