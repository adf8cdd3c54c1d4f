//! Op 81: sending part of a replica to a client, which verifies it.

use std::io::{self, ErrorKind};
use std::ops::Range;
use std::os::fd::BorrowedFd;

use howdah_hdfs_wire::proto::{
    BlockOpResponseProto, ClientReadStatusProto, OpReadBlockProto, ReadOpChecksumInfoProto,
};
use howdah_transfer::{ChunkChecksum, Connection, FrameWriter, Op, PacketHeader, encode_delimited};
use rustix::net::SendFlags;

use super::{Afterwards, Failure, success};
use crate::metrics::METRICS;
use crate::node::Node;
use crate::store::ReplicaReader;

/// Up to this size, copying the data is cheaper than the extra system calls of `sendfile`.
const MAX_COPIED_BYTES: usize = 16 << 10;

pub async fn serve(
    node: &Node,
    request: &OpReadBlockProto,
    client: &mut Connection,
) -> Result<Afterwards, Failure> {
    let replica = node.read(&request.header.base_header.block)?;
    let chunks = replica.chunks_around(request.offset, request.len)?;
    let checksum = replica.checksum().with_crc(request.send_checksums().then(|| replica.crc()));
    if let Err(failure) = send(&replica, chunks, checksum, &mut client.writer).await {
        failure.log(Op::READ_BLOCK);
        return Ok(Afterwards::Close);
    }
    drop(replica);
    // Only a client that wants the connection again sends a status.
    match client.reader.message::<ClientReadStatusProto>().await {
        Ok(_) => Ok(Afterwards::Reuse),
        Err(_) => Ok(Afterwards::Close),
    }
}

/// Sends the response and the packets. A small read leaves in a single write.
async fn send(
    replica: &ReplicaReader,
    chunks: Range<u64>,
    checksum: ChunkChecksum,
    client: &mut FrameWriter,
) -> Result<(), Failure> {
    let mut out = Vec::new();
    let info =
        ReadOpChecksumInfoProto { checksum: checksum.to_proto(), chunk_offset: chunks.start };
    let response = BlockOpResponseProto { read_op_checksum_info: Some(info), ..success() };
    encode_delimited(&response, &mut out);

    let mut header = PacketHeader { offset: chunks.start, ..PacketHeader::default() };
    for span in replica.spans(chunks) {
        let bytes = (span.end - span.start) as usize;
        header.encode(checksum.checksum_bytes(bytes), bytes, &mut out);
        if checksum.crc().is_some() {
            replica.read_checksums(span.clone(), &mut out)?;
        }
        let is_direct = bytes > MAX_COPIED_BYTES && client.is_plain_tcp();
        match replica.locate(span.start).filter(|_| is_direct) {
            Some((file, position)) => {
                let positions = position..position + bytes as u64;
                if let Err(error) = send_from_file(client, &out, file, positions).await {
                    // `sendfile` does not say which end failed. Reading shows if it was the disk.
                    replica.read_data(span, &mut out)?;
                    return Err(error.into());
                }
                out.clear();
            }
            None => replica.read_data(span.clone(), &mut out)?,
        }
        if out.len() > 2 * MAX_COPIED_BYTES {
            client.send(&out).await?;
            out.clear();
        }
        METRICS.read_bytes.inc_by(bytes as u64);
        header = PacketHeader { offset: span.end, seqno: header.seqno + 1, ..header };
    }
    PacketHeader { last: true, ..header }.encode(0, 0, &mut out);
    Ok(client.send(&out).await?)
}

/// Sends `prefix`, and then a range of `file` straight from the page cache.
async fn send_from_file(
    client: &mut FrameWriter,
    mut prefix: &[u8],
    file: BorrowedFd<'_>,
    mut positions: Range<u64>,
) -> howdah_transfer::Result<()> {
    while !prefix.is_empty() {
        let flags = SendFlags::MORE | SendFlags::NOSIGNAL;
        let sent = client.send_with(|socket| Ok(rustix::net::send(socket, prefix, flags)?)).await?;
        prefix = &prefix[sent..];
    }
    while !positions.is_empty() {
        let (left, position) = ((positions.end - positions.start) as usize, &mut positions.start);
        let call = client
            .send_with(|socket| Ok(rustix::fs::sendfile(socket, file, Some(position), left)?));
        if call.await? == 0 {
            let cut = io::Error::new(ErrorKind::UnexpectedEof, "the replica was cut during a read");
            return Err(cut.into());
        }
    }
    Ok(())
}
