//! An axum service with a cache that refreshes itself, invalidation by tag, and a rate limit.
//!
//! It makes a few requests to itself and prints the answers. With the argument `stay`, it then
//! keeps serving.

use std::io;
use std::net::{IpAddr, SocketAddr};
use std::time::Duration;

use axum::Router;
use axum::extract::{ConnectInfo, Path, Request, State};
use axum::http::StatusCode;
use axum::middleware::{self, Next};
use axum::response::Response;
use axum::routing::{delete, get};
use keyloft::Cache;
use keyloft::cache::LoadingCache;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::time::timeout;

const REQUESTS_A_MINUTE: u32 = 5;
const SECOND: Duration = Duration::from_secs(1);
const MINUTE: Duration = Duration::from_secs(60);

/// A user, and the name of one of their pages.
type PageId = (u64, String);

#[derive(Clone)]
struct App {
    pages: LoadingCache<PageId, String, io::Error>,
    requests: Cache<IpAddr, u32>,
}

impl App {
    fn new() -> Self {
        let pages = Cache::builder()
            .max_memory(64 << 20)
            .weigher(|(_, name): &PageId, page: &String| name.len() + page.len() + 120)
            .refresh_after(MINUTE)
            .ttl(5 * MINUTE)
            .jitter(0.1)
            .stale_if_error(60 * MINUTE)
            .absent_ttl(10 * SECOND)
            .tags(|(user, _), _| [format!("user:{user}")])
            .build_with_loader(tokio::spawn, |id| async { timeout(SECOND, query(id)).await? });
        Self { pages, requests: Cache::builder().max_keys(100_000).ttl(MINUTE).build() }
    }
}

/// Stands for a slow query. Only users 1 to 100 exist.
async fn query((user, name): PageId) -> io::Result<Option<String>> {
    println!("  (loading {name} of user {user})");
    tokio::time::sleep(Duration::from_millis(20)).await;
    Ok((1..=100).contains(&user).then(|| format!("the {name} of user {user}")))
}

async fn show(State(app): State<App>, Path(id): Path<PageId>) -> Result<String, StatusCode> {
    let found = app.pages.get_or_load_async(&id).await.map_err(|_| StatusCode::BAD_GATEWAY)?;
    found.ok_or(StatusCode::NOT_FOUND)
}

/// A handler that changes a user would call this after its write.
async fn forget(State(app): State<App>, Path(user): Path<u64>) -> String {
    format!("forgot {} pages", app.pages.remove_tag(format!("user:{user}")))
}

async fn limit(
    State(app): State<App>,
    ConnectInfo(client): ConnectInfo<SocketAddr>,
    request: Request,
    next: Next,
) -> Result<Response, StatusCode> {
    // An update keeps the entry's deadline, so the minute runs from the first request.
    let count = app.requests.update(client.ip(), |count| count.unwrap_or(&0).saturating_add(1));
    if count > REQUESTS_A_MINUTE {
        return Err(StatusCode::TOO_MANY_REQUESTS);
    }
    Ok(next.run(request).await)
}

#[tokio::main]
async fn main() -> io::Result<()> {
    let app = App::new();
    let router = Router::new()
        .route("/users/{user}/{page}", get(show))
        .route("/users/{user}", delete(forget))
        .layer(middleware::from_fn_with_state(app.clone(), limit))
        .with_state(app.clone());
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    let address = listener.local_addr()?;
    let service = router.into_make_service_with_connect_info::<SocketAddr>();
    let server = tokio::spawn(axum::serve(listener, service).into_future());

    let profile = "GET /users/7/profile";
    for request in [profile, profile, "DELETE /users/7", profile, "GET /users/700/profile", profile]
    {
        println!("{request}");
        println!("  {}", ask(address, request).await?);
    }
    println!("{:?}", app.pages.stats());

    if std::env::args().any(|argument| argument == "stay") {
        println!("serving on http://{address}");
        server.await??;
    }
    Ok(())
}

/// Returns the status and the body of the answer.
async fn ask(address: SocketAddr, request: &str) -> io::Result<String> {
    let (mut stream, mut answer) = (TcpStream::connect(address).await?, String::new());
    stream.write_all(format!("{request} HTTP/1.0\r\n\r\n").as_bytes()).await?;
    stream.read_to_string(&mut answer).await?;
    let (head, body) = answer.split_once("\r\n\r\n").unwrap_or_default();
    Ok(format!("{} {body}", head.lines().next().unwrap_or_default()))
}
