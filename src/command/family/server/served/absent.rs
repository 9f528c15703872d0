//! Redis's settings for machinery that keyloft does not have.
//!
//! `CONFIG SET` refuses them. The program passes over them, since a stock `redis.conf` has many,
//! and none changes a reply.

/// Each group's names, and why they mean nothing here.
const GROUPS: &[(&str, &str)] = &[
    (
        "aof-load-corrupt-tail-max-size aof-load-truncated aof-rewrite-incremental-fsync \
         aof-timestamp-enabled aof-use-rdb-preamble appenddirname appendfilename appendfsync \
         auto-aof-rewrite-min-size auto-aof-rewrite-percentage no-appendfsync-on-rewrite",
        "keyloft has no append-only log",
    ),
    (
        "rdb-del-sync-files rdb-save-incremental-fsync rdbchecksum rdbcompression \
         sanitize-dump-payload",
        "keyloft writes and checks every snapshot in one way",
    ),
    (
        "active-defrag-cycle-max active-defrag-cycle-min active-defrag-ignore-bytes \
         active-defrag-max-scan-fields active-defrag-threshold-lower active-defrag-threshold-upper \
         activedefrag activerehashing disable-thp jemalloc-bg-thread key-memory-histograms \
         lazyfree-lazy-eviction lazyfree-lazy-expire lazyfree-lazy-server-del \
         lazyfree-lazy-user-del lazyfree-lazy-user-flush list-compress-depth",
        "keyloft lays out and frees memory in its own way",
    ),
    (
        "active-expire-effort dynamic-hz hz lfu-decay-time lfu-log-factor \
         maxmemory-eviction-tenacity maxmemory-samples",
        "keyloft expires and evicts by algorithms of its own",
    ),
    (
        "aof-rewrite-cpulist aof_rewrite_cpulist bgsave-cpulist bgsave_cpulist bio-cpulist \
         bio_cpulist io-threads io-threads-do-reads lookahead max-new-connections-per-cycle \
         max-new-tls-connections-per-cycle server-cpulist server_cpulist",
        "keyloft has threads of its own",
    ),
    (
        "always-show-logo crash-log-enabled crash-memcheck-enabled hide-user-data-from-log \
         ignore-warnings oom-score-adj oom-score-adj-values proc-title-template set-proc-title \
         syslog-facility syslog-ident",
        "keyloft leaves its process as it is, and has a log of its own",
    ),
    (
        "bind-source-addr protected-mode socket-mark-id tcp-backlog tcp-keepalive",
        "keyloft listens only on loopback, and never dials out",
    ),
    (
        "masterauth masteruser min-replicas-max-lag min-slaves-max-lag propagation-error-behavior \
         repl-backlog-size repl-backlog-ttl repl-disable-tcp-nodelay repl-diskless-load \
         repl-diskless-sync repl-diskless-sync-delay repl-diskless-sync-max-replicas \
         repl-ping-replica-period repl-ping-slave-period repl-timeout \
         replica-full-sync-buffer-limit replica-ignore-disk-write-errors replica-ignore-maxmemory \
         replica-lazy-flush replica-priority replica-serve-stale-data shutdown-timeout \
         slave-ignore-maxmemory slave-lazy-flush slave-priority slave-serve-stale-data \
         tls-replication",
        "keyloft's nodes share one store, so nothing is replicated",
    ),
    (
        "cluster-allow-replica-migration cluster-announce-bus-port \
         cluster-compatibility-sample-ratio cluster-config-file cluster-link-sendbuf-limit \
         cluster-migration-barrier cluster-node-timeout cluster-port \
         cluster-replica-validity-factor cluster-slave-validity-factor \
         cluster-slot-migration-handoff-max-lag-bytes cluster-slot-migration-write-pause-timeout \
         tls-cluster",
        "keyloft's nodes share what they know, so there is no cluster bus",
    ),
    (
        "tls-ciphers tls-ciphersuites tls-client-cert-file tls-client-key-file \
         tls-client-key-file-pass tls-dh-params-file tls-prefer-server-ciphers \
         tls-session-cache-size tls-session-cache-timeout tls-session-caching",
        "keyloft speaks TLS with rustls's defaults, and only as a server",
    ),
    (
        "array-slice-size array-sparse-kmax array-sparse-kmin vset-force-single-threaded-execution",
        "keyloft has no arrays or vector sets",
    ),
];

/// Why keyloft has no such setting, if Redis has one.
pub(crate) fn why_absent(name: &[u8]) -> Option<&'static str> {
    let is_named = |known: &str| name.eq_ignore_ascii_case(known.as_bytes());
    GROUPS.iter().find(|(names, _)| names.split(' ').any(is_named)).map(|&(_, why)| why)
}
