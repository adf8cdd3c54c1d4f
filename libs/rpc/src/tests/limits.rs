//! Clients that stall, flood and hog, and the others who must not suffer for it.

use super::*;

#[tokio::test]
async fn silent_connections_are_closed() {
    let brief = Duration::from_millis(20);
    let server =
        TestServer::start(Limits { handshake: brief, idle: brief, ..Limits::default() }).await;
    for sent in [&b"hr"[..], &greeting("ada")] {
        let mut socket = server.send(sent).await;
        assert!(matches!(socket.read(&mut [0]).await, Ok(0) | Err(_)));
    }
}

#[tokio::test]
async fn connections_over_the_limit_are_closed() {
    let server = TestServer::start(Limits { connections: 1, ..Limits::default() }).await;
    let admitted = server.client();
    admitted.call::<_, ()>("echo", &()).await.unwrap();
    let refused = server.client().call::<_, ()>("echo", &()).await;
    assert!(matches!(refused, Err(CallError::Unanswered { .. })));
    admitted.call::<_, ()>("echo", &()).await.unwrap();
}

#[tokio::test]
async fn one_user_gets_half_of_the_connections() {
    let server = TestServer::start(Limits { connections: 6, ..Limits::default() }).await;
    let admitted = [(); 3].map(|()| server.client());
    for client in &admitted {
        client.call::<_, ()>("echo", &()).await.unwrap();
    }
    assert_eq!(remote_class(server.client().call("echo", &()).await), RemoteError::RETRIABLE);
    server.client_of("bob").call::<_, ()>("echo", &()).await.unwrap();
}

#[tokio::test]
async fn strangers_make_room_for_a_client() {
    let forever = Duration::from_hours(1);
    let limits = Limits { strangers: 2, handshake: forever, ..Limits::default() };
    let server = TestServer::start(limits).await;
    let early = server.client();
    let waiting = server.start_waiting(&early).await;
    let [oldest, _newer] = [server.send(b"").await, server.send(b"").await];
    server.client().call::<_, ()>("echo", &()).await.unwrap();
    assert!(replies_until_closed(oldest).await.is_empty());
    server.probe.gate.add_permits(1);
    waiting.await.unwrap().unwrap();
}

#[tokio::test]
async fn a_stranger_may_send_only_small_frames() {
    let server = TestServer::start(Limits::default()).await;
    let length = (frame::MAX_HANDSHAKE_BYTES as u32 + 1).to_be_bytes();
    let socket = server.send(&[&frame::preamble(frame::AUTH_SASL)[..], &length].concat()).await;
    assert!(replies_until_closed(socket).await[0].0.error_msg().contains("over the limit"));
}

#[tokio::test]
async fn a_frame_that_drips_in_is_given_up_on() {
    let limits = Limits { stall: Duration::from_millis(20), ..Limits::default() };
    let server = TestServer::start(limits).await;
    let socket = server.send(&[&greeting("ada")[..], &(1_u32 << 20).to_be_bytes()].concat()).await;
    let (mut reader, mut writer) = socket.into_split();
    tokio::spawn(async move {
        while writer.write_all(&[0]).await.is_ok() {
            tokio::time::sleep(Duration::from_millis(1)).await;
        }
    });
    let mut reply = BytesMut::with_capacity(1024);
    reader.read_buf(&mut reply).await.unwrap();
    assert!(String::from_utf8_lossy(&reply).contains("to arrive"));
}

#[tokio::test]
async fn replies_that_nobody_reads_stop_their_user_alone_and_not_for_ever() {
    const CALLS: u64 = 500;
    let stall = Duration::from_millis(200);
    let limits = Limits { frame_bytes: 4 << 20, memory_bytes: 0, stall, ..Limits::default() };
    let server = TestServer::start(limits).await;
    let mut bytes = greeting("ada");
    (0..CALLS).for_each(|id| put_call(&mut bytes, id as i32, "large"));
    let _deaf = server.send(&bytes).await;
    let bob = server.client_of("bob");
    while bob.call::<_, u64>("count", &()).await.unwrap() < 50 {}

    // There is room for this only once the connection above has been closed.
    let large = "x".repeat(3 << 20);
    while server.client().call::<_, String>("echo", &large).await.is_err() {}
    assert!(server.probe.count.load(Relaxed) < CALLS);
}

#[tokio::test]
async fn more_large_requests_than_fit_in_memory_take_turns() {
    let limits = Limits { frame_bytes: 1 << 20, memory_bytes: 2 << 20, ..Limits::default() };
    let server = &TestServer::start(limits).await;
    let calls = (0..12).map(|n| async move {
        let (client, text) = (server.client_of(["ada", "bob"][n % 2]), "x".repeat(900 << 10));
        assert!(client.call::<_, String>("echo", &text).await.unwrap() == text);
    });
    futures::future::join_all(calls).await;
}

/// The runtime has one thread, so the order of calls does not depend on the machine's load.
#[tokio::test]
async fn a_user_with_many_deep_pipelines_does_not_starve_another() {
    const CONNECTIONS: u64 = 50;
    const DEPTH: u64 = 200;
    let server = TestServer::start(Limits::default()).await;
    let mut calls = BytesMut::new();
    (0..DEPTH).for_each(|id| put_call(&mut calls, id as i32, "echo"));
    let mut greedy = Vec::new();
    for _ in 0..CONNECTIONS {
        greedy.push(server.send(&greeting("greedy")).await);
    }
    let modest = server.client();
    let mut counts = vec![modest.call::<_, u64>("count", &()).await.unwrap()];
    for socket in &greedy {
        assert_eq!(socket.try_write(&calls).unwrap(), calls.len());
    }
    while counts[counts.len() - 1] < CONNECTIONS * DEPTH {
        counts.push(modest.call("count", &()).await.unwrap());
    }
    let longest_wait = counts.windows(2).map(|pair| pair[1] - pair[0]).max().unwrap();
    assert!(longest_wait < DEPTH, "{longest_wait} calls went first");
}

#[tokio::test]
async fn calls_that_are_woken_together_do_not_all_go_first() {
    const CALLS: usize = 30;
    let server = TestServer::start(Limits::default()).await;
    let (modest, mut waiting) = (server.client(), Vec::new());
    for _ in 0..CALLS {
        modest.call::<_, ()>("echo", &()).await.unwrap();
        waiting.push(server.start_waiting(&server.client_of("greedy")).await);
    }
    server.probe.gate.add_permits(CALLS);
    modest.call::<_, ()>("echo", &()).await.unwrap();
    assert!(server.probe.ended.available_permits() < CALLS / 2);
    for call in waiting {
        call.await.unwrap().unwrap();
    }
}

#[tokio::test]
async fn an_argument_of_countless_empty_parts_is_not_parsed() {
    let server = TestServer::start(Limits::default()).await;
    #[derive(Message)]
    struct Parts(#[prost(message, repeated, tag = "9")] Vec<()>);
    let outcome = server.client().call::<_, ()>("strict", &Parts(vec![(); 1 << 18])).await;
    assert!(outcome.unwrap_err().to_string().contains("nested messages"));
}
