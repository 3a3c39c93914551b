//! An embedder's own actor, written as ractor asks under each of its features. See `tests/package`.

use ao_actors::Cause;
use ractor::{Actor, ActorProcessingErr, ActorRef, RpcReplyPort};

struct Clerk;

struct Question(RpcReplyPort<Cause>);

#[cfg(feature = "cluster")]
impl ractor::Message for Question {}

#[cfg_attr(feature = "async-trait", ractor::async_trait)]
impl Actor for Clerk {
    type Msg = Question;
    type State = ();
    type Arguments = ();

    async fn pre_start(&self, _: ActorRef<Question>, (): ()) -> Result<(), ActorProcessingErr> {
        Ok(())
    }

    async fn handle(
        &self,
        _: ActorRef<Question>,
        Question(reply): Question,
        (): &mut (),
    ) -> Result<(), ActorProcessingErr> {
        Ok(reply.send(Cause::embedder("clerk").because("it was asked"))?)
    }
}

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let (clerk, _) = Actor::spawn(None, Clerk, ()).await?;
    let cause = clerk.call(Question, None).await.map_err(|e| anyhow::anyhow!("{e}"))?.unwrap();
    assert_eq!(cause.reason(), Some("it was asked"));
    Ok(())
}
