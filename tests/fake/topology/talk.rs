//! A client of one node, with commands and replies spelled as in a transcript.

use keyloft::fake::Node;

use crate::support::client::Client;
use crate::support::words::parse;
use crate::wire::eventually;

pub struct Talk(pub Client);

impl Talk {
    pub fn to(node: Node<'_>) -> Self {
        Self(Client::connect(node.port()).unwrap())
    }

    /// A client whose command has blocked.
    pub fn blocked(node: Node<'_>, line: &str) -> Self {
        let (mut client, mut observer) = (Self::to(node), Self::to(node));
        let query = format!("CLIENT LIST ID {}", client.ask("CLIENT ID"));
        client.0.queue(&parse(line));
        client.0.flush().unwrap();
        eventually(|| observer.ask(&query).contains("flags=b"));
        client
    }

    /// The next frame, or `closed`.
    pub fn next(&mut self) -> String {
        self.0.read().map_or_else(|_| "closed".into(), |frame| frame.to_string())
    }

    pub fn ask(&mut self, line: &str) -> String {
        self.0.queue(&parse(line));
        self.next()
    }

    #[track_caller]
    pub fn check(&mut self, line: &str, want: &str) -> &mut Self {
        assert_eq!(self.ask(line), want, "{line}");
        self
    }

    /// Expects a reply that contains `part`.
    #[track_caller]
    pub fn finds(&mut self, line: &str, part: &str) -> &mut Self {
        let reply = self.ask(line);
        assert!(reply.contains(part), "{line}: {reply} lacks {part}");
        self
    }

    /// Expects that no message has come. One that had would be read in place of the reply.
    #[track_caller]
    pub fn heard_nothing(&mut self) -> &mut Self {
        let reply = self.ask("PING");
        assert!(["+PONG", r#"["pong", ""]"#].contains(&&*reply), "{reply}");
        self
    }
}
