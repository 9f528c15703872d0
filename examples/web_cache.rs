//! An axum service with a cache-aside route, invalidation by prefix, and a rate limit.
//!
//! It makes a few requests to itself and prints the answers. With the argument `stay`, it then
//! keeps serving.

use std::net::SocketAddr;
use std::time::Duration;

use axum::Router;
use axum::extract::{ConnectInfo, Path, Request, State};
use axum::http::StatusCode;
use axum::middleware::{self, Next};
use axum::response::{IntoResponse, Response};
use axum::routing::{delete, get};
use keyloft::{IncrOptions, Loaded, Store};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};

const REQUESTS_A_MINUTE: i64 = 5;
const MINUTE: Duration = Duration::from_secs(60);

#[derive(Clone)]
struct App {
    cache: Store,
    /// A store of its own, so that a flood of pages cannot evict a client's count.
    limits: Store,
}

enum Failure {
    NotFound,
    TooManyRequests,
    Store(keyloft::Error),
}

impl From<keyloft::Error> for Failure {
    fn from(error: keyloft::Error) -> Self {
        Self::Store(error)
    }
}

impl IntoResponse for Failure {
    fn into_response(self) -> Response {
        match self {
            Self::NotFound => StatusCode::NOT_FOUND.into_response(),
            Self::TooManyRequests => StatusCode::TOO_MANY_REQUESTS.into_response(),
            Self::Store(error) => {
                (StatusCode::INTERNAL_SERVER_ERROR, error.to_string()).into_response()
            }
        }
    }
}

/// Stands for a slow query. Only users 1 to 100 exist.
async fn query(user: u64, page: &str) -> Result<Loaded<String>, Failure> {
    println!("  (loading {page} of user {user})");
    tokio::time::sleep(Duration::from_millis(20)).await;
    Ok(match user {
        1..=100 => Loaded::WithTtl(format!("the {page} of user {user}"), 5 * MINUTE),
        _ => Loaded::Nothing,
    })
}

async fn show(
    State(app): State<App>,
    Path((user, page)): Path<(u64, String)>,
) -> Result<String, Failure> {
    let cached = app.cache.string(format!("user:{user}:{page}")).of::<String>();
    cached.get_or_insert_with_async(|| query(user, &page)).await?.ok_or(Failure::NotFound)
}

async fn forget(State(app): State<App>, Path(user): Path<u64>) -> Result<String, Failure> {
    Ok(format!("forgot {} pages", app.cache.remove_prefix(format!("user:{user}:"))?))
}

async fn limit(
    State(app): State<App>,
    ConnectInfo(client): ConnectInfo<SocketAddr>,
    request: Request,
    next: Next,
) -> Result<Response, Failure> {
    let window = IncrOptions::default().expire_if_unset(MINUTE);
    if app.limits.string(client.ip().to_string()).incr_by_with(1, window)?.value > REQUESTS_A_MINUTE
    {
        return Err(Failure::TooManyRequests);
    }
    Ok(next.run(request).await)
}

#[tokio::main]
async fn main() -> std::io::Result<()> {
    let app = App { cache: Store::builder().max_memory(64 << 20).build(), limits: Store::new() };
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
    println!("{:?}", app.cache.stats());

    if std::env::args().any(|argument| argument == "stay") {
        println!("serving on http://{address}");
        server.await??;
    }
    Ok(())
}

/// Returns the status and the body of the answer.
async fn ask(address: SocketAddr, request: &str) -> std::io::Result<String> {
    let (mut stream, mut answer) = (TcpStream::connect(address).await?, String::new());
    stream.write_all(format!("{request} HTTP/1.0\r\n\r\n").as_bytes()).await?;
    stream.read_to_string(&mut answer).await?;
    let (head, body) = answer.split_once("\r\n\r\n").unwrap_or_default();
    Ok(format!("{} {body}", head.lines().next().unwrap_or_default()))
}
