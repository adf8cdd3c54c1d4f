//! One request on the data port: reading it, admitting it, and serving it for as long as it is allowed.

use std::net::SocketAddr;

use howdah_hdfs_wire::proto::{
    BaseHeaderProto, OpBlockChecksumProto, OpCopyBlockProto, OpReadBlockProto,
    OpTransferBlockProto, OpWriteBlockProto,
};
use howdah_host::Ticket;
use howdah_transfer::{Connection, FrameReader, Op};

use super::vigil::PING;
use super::{Afterwards, Failure, block_checksum, copy, read, success, write};
use crate::access::{Act, Request};
use crate::node::Node;

/// Makes the table of operations and the reading of their messages from one list.
macro_rules! operations {
    ($($op:path => $variant:ident($message:ty),)*) => {
        /// All that the data port serves.
        pub const TRANSFER_OPS: &[Op] = &[$($op),*];

        pub enum Operation {
            $($variant(Box<$message>),)*
        }

        impl Operation {
            pub async fn read(op: Op, reader: &mut FrameReader) -> Result<Self, Failure> {
                match op {
                    $($op => Ok(Self::$variant(reader.message().await?)),)*
                    Op(code) => Err(Failure::Unsupported(format!("data transfer operation {code}"))),
                }
            }
        }
    };
}

operations! {
    Op::WRITE_BLOCK => Write(OpWriteBlockProto),
    Op::READ_BLOCK => Read(OpReadBlockProto),
    Op::BLOCK_CHECKSUM => Checksum(OpBlockChecksumProto),
    Op::TRANSFER_BLOCK => Transfer(OpTransferBlockProto),
    PING => Ping(OpCopyBlockProto),
}

impl Operation {
    fn describe(&self) -> (&BaseHeaderProto, &str, Act<'_>) {
        let (header, act) = match self {
            Self::Write(write) => (&write.header, Act::Write(write)),
            Self::Read(read) => (&read.header, Act::Read),
            Self::Transfer(transfer) => (&transfer.header, Act::CopyTo(&transfer.targets)),
            Self::Checksum(checksum) => return (&checksum.header, "", Act::Read),
            Self::Ping(ping) => return (&ping.header, "", Act::CopyTo(&[])),
        };
        (&header.base_header, &header.client_name, act)
    }

    /// An error means that the request has not been answered yet.
    pub async fn serve(
        &self,
        node: &Node,
        client: &mut Connection,
        (peer, ticket): (SocketAddr, &Ticket),
    ) -> Result<Afterwards, Failure> {
        let (BaseHeaderProto { block, token, .. }, client_name, act) = self.describe();
        let request = Request { peer, client_name, block, act };
        let permit = node.access.verify(token.as_ref().unwrap_or(&Default::default()));
        let permit = permit.inspect_err(|_| request.audit_refusal(""))?;
        let mut pass = node.access.admit(permit, &request).await?;
        ticket.admit();
        client.reader.draw_on(&node.memory);

        let _counted = node.begin_transfer();
        tokio::select! {
            biased;
            () = pass.withdrawn() => {}
            outcome = self.carry_out(node, client) => return outcome,
        }
        request.audit_refusal(&pass.user);
        // An orderly close would still deliver the megabytes that wait in the socket.
        client.reset();
        Ok(Afterwards::Close)
    }

    async fn carry_out(&self, node: &Node, client: &mut Connection) -> Result<Afterwards, Failure> {
        let response = match self {
            Self::Write(request) => return write::serve(node, request, client).await,
            Self::Read(request) => return read::serve(node, request, client).await,
            Self::Checksum(request) => block_checksum::answer(node, request)?,
            Self::Transfer(request) => copy::answer(node, request).await?,
            Self::Ping(_) => success(),
        };
        client.writer.message(&response).await?;
        Ok(Afterwards::Reuse)
    }
}
