//! Serves a list of tools over the Model Context Protocol.

use std::io;

use pinard_types::action::Tool;
use rmcp::{
    ErrorData, RoleServer, ServerHandler, ServiceExt,
    model::{
        self, CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, Implementation, ListToolsResult,
        PaginatedRequestParams, ServerCapabilities, ServerConfig,
    },
    service::RequestContext,
};
use serde_json::Value;
use tokio::io::{AsyncRead, AsyncWrite};

use crate::Answer;

/// The server's name, which clients put before the names of its tools.
pub(crate) const SERVER: &str = "pinard";

/// Serves `tools` to one client until it hangs up, or until the future is dropped.
///
/// `handler` gets a tool's name and its arguments, which are an object. Its error is for the model to read.
pub async fn serve_mcp<F>(
    tools: Vec<Tool>,
    handler: impl Fn(String, Value) -> F + Send + Sync + 'static,
    input: impl AsyncRead + Send + Unpin + 'static,
    output: impl AsyncWrite + Send + Unpin + 'static,
) -> io::Result<()>
where
    F: Future<Output = Result<Answer, String>> + Send + 'static,
{
    let running = Server { tools, handler }.serve((input, output)).await.map_err(io::Error::other)?;
    running.waiting().await.map(drop).map_err(io::Error::other)
}

struct Server<H> {
    tools: Vec<Tool>,
    handler: H,
}

impl<H, F> ServerHandler for Server<H>
where
    H: Fn(String, Value) -> F + Send + Sync + 'static,
    F: Future<Output = Result<Answer, String>> + Send + 'static,
{
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(Implementation::new(SERVER, env!("CARGO_PKG_VERSION")))
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        let tools = self.tools.iter().cloned().map(|Tool { name, description, parameters }| {
            model::Tool::new(name, description, parameters.as_object().cloned().unwrap_or_default())
        });
        Ok(ListToolsResult::with_all_items(tools.collect()))
    }

    async fn call_tool(
        &self,
        call: CallToolRequestParams,
        _: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let names: Vec<_> = self.tools.iter().map(|tool| tool.name.as_str()).collect();
        if !names.contains(&&*call.name) {
            let message = format!("there is no tool {:?}; use one of: {}", call.name, names.join(", "));
            return Err(ErrorData::invalid_params(message, None));
        }
        let result = match (self.handler)(call.name.into(), call.arguments.unwrap_or_default().into()).await {
            Ok(Answer { text, images }) => {
                let images = images.into_iter().map(|image| ContentBlock::image(image.data, image.media_type));
                CallToolResult::success([ContentBlock::text(text)].into_iter().chain(images).collect())
            }
            Err(why) => CallToolResult::error(vec![ContentBlock::text(why)]),
        };
        Ok(result.into())
    }
}
