//! Copying keys through a connection, here to another store.

use keyloft::snapshot::Target;
use keyloft::{Eviction, Store};

use crate::call;
use crate::census::Census;
use crate::data::{self, Level, frozen_store};

#[test]
fn keys_that_exist_are_replaced_only_when_asked() {
    let (source, (server, _)) = (data::sample(Level::Redis88), frozen_store());
    call(&mut source.connect(), "FUNCTION FLUSH");
    source.database(15).unwrap().clear().unwrap();
    server.string("list").set("theirs").unwrap();

    let mut reports = Vec::new();
    let transfer = source.transfer().batch_keys(5);
    let transfer = transfer.on_progress(|so_far| reports.push(so_far.copied + so_far.existing));
    let done = transfer.run(&mut server.connect()).unwrap();
    assert_eq!((done.total, done.copied, done.existing, reports), (12, 11, 1, vec![5, 10, 12]));
    assert_eq!(server.string("list").get().unwrap().unwrap(), "theirs");

    assert_eq!(source.transfer().replace().run(&mut server.connect()).unwrap().copied, 12);
    let census = |store: &Store| Census::take(&mut store.connect(), Level::Redis88);
    census(&source).assert_same(&census(&server), "replaced");
}

#[tokio::test]
async fn a_key_that_goes_meanwhile_is_counted() {
    let source = data::sample(Level::Redis62);
    let copying = tokio::spawn(async move {
        let transfer = source.transfer().batch_keys(5).on_progress(|_| source.clear().unwrap());
        transfer.run_async(&mut Store::new().connect()).await
    });
    let done = copying.await.unwrap().unwrap();
    assert_eq!((done.total, done.copied, done.vanished), (12, 5, 7));
}

#[test]
fn a_refusal_names_its_key() {
    let source = Store::new();
    call(&mut source.connect(), "HSETEX session EX 1000 FIELDS 1 f v");
    let for_target = source.transfer().target(Target::Redis70).run(&mut Store::new().connect());
    let full = Store::builder().max_keys(1).eviction(Eviction::Never).build();
    full.string("theirs").set(1).unwrap();
    for error in [for_target, source.transfer().run(&mut full.connect())] {
        let message = error.unwrap_err().to_string();
        assert!(message.contains("\"session\""), "{message}");
    }
}

/// A link on which a pipeline of more than `most` bytes times out, though it still arrives.
struct SlowLink {
    server: keyloft::Connection,
    most: usize,
    carried: usize,
}

impl redis::aio::ConnectionLike for SlowLink {
    fn req_packed_command<'a>(
        &'a mut self,
        _: &'a redis::Cmd,
    ) -> redis::RedisFuture<'a, redis::Value> {
        unreachable!("a transfer sends pipelines")
    }

    fn req_packed_commands<'a>(
        &'a mut self,
        pipeline: &'a redis::Pipeline,
        offset: usize,
        count: usize,
    ) -> redis::RedisFuture<'a, Vec<redis::Value>> {
        Box::pin(async move {
            let bytes = pipeline.get_packed_pipeline().len();
            self.carried += bytes;
            let replies = self.server.req_packed_commands(pipeline, offset, count).await;
            if bytes > self.most {
                Err(std::io::Error::from(std::io::ErrorKind::TimedOut).into())
            } else {
                replies
            }
        })
    }

    fn get_db(&self) -> i64 {
        0
    }
}

#[tokio::test]
async fn a_slow_link_only_makes_it_take_longer() {
    let (source, mut rng) = (Store::new(), fastrand::Rng::with_seed(1));
    for (number, len) in std::iter::repeat_n(4 << 10, 300).chain([400 << 10; 2]).enumerate() {
        let noise: Vec<u8> = std::iter::repeat_with(|| rng.u8(..)).take(len).collect();
        source.string(number.to_string()).set(noise).unwrap();
    }
    for replaces in [false, true] {
        let server = Store::new();
        if replaces {
            server.set_many([("7", "old"), ("300", "old")]).unwrap();
        }
        let mut link = SlowLink { server: server.connect(), most: 100 << 10, carried: 0 };
        let transfer = if replaces { source.transfer().replace() } else { source.transfer() };
        let done = transfer.run_async(&mut link).await.unwrap();
        assert_eq!((done.copied, done.existing), (302, 0), "replaces: {replaces}");
        let names = source.keys("*").unwrap();
        assert!(server.get_many(&names) == source.get_many(&names), "replaces: {replaces}");
        assert!(link.carried < 6 << 20, "{} bytes were sent for 2 MiB", link.carried);
    }
    let mut dead = SlowLink { server: Store::new().connect(), most: 0, carried: 0 };
    assert!(source.transfer().run_async(&mut dead).await.unwrap_err().is_timeout());
}
