//! The directives that say which nodes there are, where they listen, and who may log in.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use super::directive::Directive;
use super::plan::Plan;
use crate::fake::FakeBuilder;

const DEFAULT_PORT: u16 = 6379;
const MOST_NODES: usize = 256;

/// Adds to `warnings` where the fake does less than was asked, and is safer for it.
pub(super) fn builder(plan: &Plan, warnings: &mut Vec<String>) -> Result<FakeBuilder, String> {
    let port = plan.read("port", Directive::port)?.unwrap_or(DEFAULT_PORT);
    // Nothing could read the command log.
    let mut builder = FakeBuilder::default().port(port).log_capacity(0);
    if let Some(bind) = plan.get("bind") {
        builder = builder.ip(address(bind, warnings)?);
    }
    if let Some(version) = plan.get("as") {
        builder = builder.version(version.text()?.parse().map_err(|why| version.complaint(why))?);
    }
    let count = |name, least| plan.read(name, |it| it.number(least..=MOST_NODES));
    let counts = [count("cluster", 1)?, count("cluster-replicas", 0)?, count("sentinels", 1)?];
    let setters = [FakeBuilder::cluster, FakeBuilder::replicas, FakeBuilder::sentinels];
    for (set, count) in setters.into_iter().zip(counts) {
        builder = count.into_iter().fold(builder, set);
    }
    if let Some(path) = plan.get("unixsocket") {
        builder = unix_socket(builder, path)?;
        if port == 0 && counts == [None; 3] {
            builder = builder.without_tcp();
        }
    }
    if let Some(tls_port @ 1..) = plan.read("tls-port", Directive::port)? {
        builder = tls(builder, plan, port, tls_port)?;
    }
    users(builder, plan)
}

fn users(mut builder: FakeBuilder, plan: &Plan) -> Result<FakeBuilder, String> {
    let password = plan.read("requirepass", Directive::value)?;
    builder.declared.required_password = password.unwrap_or_default().into();
    let grants = |it: &Directive| Ok(it.choice(&["allchannels", "resetchannels"])? == 0);
    builder.declared.grants_channels = plan.read("acl-pubsub-default", grants)?;
    for user in &plan.users {
        let (name, rules) = user.values.split_first().ok_or(user.complaint("it needs a name"))?;
        builder = builder.user(name, rules);
    }
    Ok(plan.read("aclfile", Directive::path)?.into_iter().fold(builder, FakeBuilder::acl_file))
}

/// The first address of a `bind`. One that stands for every interface is narrowed to loopback.
fn address(bind: &Directive, warnings: &mut Vec<String>) -> Result<IpAddr, String> {
    let (mut chosen, texts) = (None, bind.texts()?);
    for text in texts.iter().flat_map(|text| text.split_whitespace()) {
        let ip = match &*text.trim_start_matches('-').to_ascii_lowercase() {
            "localhost" => Some(Ipv4Addr::LOCALHOST.into()),
            "*" => Some(Ipv4Addr::UNSPECIFIED.into()),
            "::*" => Some(Ipv6Addr::UNSPECIFIED.into()),
            other => other.parse::<IpAddr>().ok(),
        };
        let loopback = match ip {
            Some(ip) if ip.is_loopback() => ip,
            Some(IpAddr::V4(Ipv4Addr::UNSPECIFIED)) => Ipv4Addr::LOCALHOST.into(),
            Some(IpAddr::V6(Ipv6Addr::UNSPECIFIED)) => Ipv6Addr::LOCALHOST.into(),
            // Redis: a dash marks an address that the server can do without.
            _ if text.starts_with('-') => continue,
            _ => return Err(bind.complaint(format_args!("{text:?} is not a loopback address"))),
        };
        let first = *chosen.get_or_insert(loopback);
        if ip != Some(first) && !text.starts_with('-') {
            let why = format!("keyloft listens on one loopback address: {first}, and not {text}");
            warnings.push(bind.complaint(why));
        }
    }
    chosen.ok_or_else(|| bind.complaint("it needs a loopback address"))
}

#[cfg(unix)]
fn unix_socket(builder: FakeBuilder, path: &Directive) -> Result<FakeBuilder, String> {
    Ok(builder.unix_socket_at(path.path()?))
}

#[cfg(unix)]
pub(super) fn set_socket_permissions(fake: &crate::FakeRedis, plan: &Plan) -> Result<(), String> {
    use std::fs;
    use std::os::unix::fs::PermissionsExt;

    let Some(setting) = plan.get("unixsocketperm") else { return Ok(()) };
    let mode = u32::from_str_radix(setting.text()?, 8).ok().filter(|&mode| mode <= 0o777);
    let mode = mode.ok_or_else(|| setting.complaint("it must be octal, up to 777"))?;
    let nodes = [fake.nodes(), fake.sentinels()].concat();
    let paths = nodes.into_iter().filter_map(|node| node.endpoints().unix_path.as_ref());
    let set = |path| fs::set_permissions(path, fs::Permissions::from_mode(mode));
    paths.filter(|_| mode != 0).try_for_each(set).map_err(|why| setting.complaint(why))
}

#[cfg(not(unix))]
fn unix_socket(_: FakeBuilder, path: &Directive) -> Result<FakeBuilder, String> {
    Err(path.complaint("this system has no Unix sockets"))
}

#[cfg(feature = "tls")]
fn tls(builder: FakeBuilder, plan: &Plan, port: u16, tls_port: u16) -> Result<FakeBuilder, String> {
    let pem = |name: &str| {
        let file = plan.get(name).ok_or(format!("--tls-port: it needs --{name}"))?;
        std::fs::read(file.path()?).map_err(|why| file.complaint(why))
    };
    let options = crate::fake::TlsOptions::default();
    let options = options.identity(pem("tls-cert-file")?, pem("tls-key-file")?);
    let options = match plan.read("tls-auth-clients", |it| it.choice(&["no", "optional", "yes"]))? {
        Some(0) => options,
        Some(1) => {
            options.client_authorities(pem("tls-ca-cert-file")?).request_client_certificate()
        }
        _ => options.client_authorities(pem("tls-ca-cert-file")?).require_client_certificate(),
    };
    Ok(match port {
        0 => builder.port(tls_port).tls_with(options),
        _ => builder.tls_with(options.second_port(tls_port)),
    })
}

#[cfg(not(feature = "tls"))]
fn tls(_: FakeBuilder, _: &Plan, _: u16, _: u16) -> Result<FakeBuilder, String> {
    Err("--tls-port: this program was built without the feature tls".into())
}
