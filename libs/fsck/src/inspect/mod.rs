//! Judging one file at a time, with no I/O.

use std::collections::HashSet;
use std::fmt::{Result, Write};

use howdah_hdfs_client::proto::hdfs_file_status_proto::FileType;
use howdah_hdfs_client::proto::{
    DatanodeInfoProto, HdfsFileStatusProto, LocatedBlockProto, LocatedBlocksProto, StorageTypeProto,
};

use crate::Options;
use crate::standing::{Replicas, Standings};
use crate::totals::{Amount, Totals};

pub struct Inspector {
    options: Options,
    standings: Standings,
    pub totals: Totals,
}

/// What is wrong with one file.
#[derive(Default)]
struct Findings {
    missing: Amount,
    corrupt: Amount,
    /// Whole lines, about blocks that can still be read.
    warnings: Vec<String>,
}

impl Inspector {
    /// Without `datanodes`, the cluster is taken to be the nodes on which blocks have been seen.
    pub fn new(
        options: Options,
        default_replication: u32,
        datanodes: &[DatanodeInfoProto],
        standings: Standings,
    ) -> Self {
        let mut totals = Totals { default_replication, ..Totals::default() };
        datanodes.iter().for_each(|node| totals.note_datanode(node));
        let options = if options.list_corrupt {
            Options { list_corrupt: true, ..Options::default() }
        } else {
            options
        };
        Self { options, standings, totals }
    }

    pub fn directory(&mut self, path: &str, text: &mut String) -> Result {
        self.totals.directories += 1;
        if self.options.files { writeln!(text, "{path} <dir>") } else { Ok(()) }
    }

    pub fn entry(&mut self, path: &str, entry: &HdfsFileStatusProto, text: &mut String) -> Result {
        match entry.file_type() {
            FileType::IsDir => self.directory(path, text),
            FileType::IsSymlink => {
                self.totals.symlinks += 1;
                Ok(())
            }
            FileType::IsFile => self.file(path, entry, text),
        }
    }

    fn file(&mut self, path: &str, file: &HdfsFileStatusProto, text: &mut String) -> Result {
        let no_blocks = LocatedBlocksProto::default();
        let located = file.locations.as_ref().unwrap_or(&no_blocks);
        let growing = located.last_block.as_ref().filter(|_| !located.is_last_block_complete);
        let is_settled = |block: &&LocatedBlockProto| {
            growing.is_none_or(|last| last.b.block_id != block.b.block_id)
        };
        let settled: Vec<_> = located.blocks.iter().filter(is_settled).collect();
        let size =
            Amount { count: (settled.len() + growing.iter().len()) as u64, bytes: file.length };
        let (is_open, replication) = (located.under_construction, file.block_replication());

        if self.options.list_corrupt {
            for block in settled.into_iter().filter(|block| is_lost(block)) {
                self.totals.missing += Amount::of(block);
                writeln!(text, "blk_{}\t{replication}\t{path}", block.b.block_id.cast_signed())?;
            }
            return Ok(());
        }
        let weak_pipeline = growing.and_then(|block| self.risk(block, replication as usize));
        self.totals.weak_pipelines += u64::from(weak_pipeline.is_some());
        if is_open && !self.options.open_files {
            self.totals.open_files += 1;
            self.totals.open_blocks += size;
            return Ok(());
        }
        self.totals.files += 1;
        self.totals.blocks += size;
        if self.options.files || is_open {
            let (Amount { count, bytes }, state) =
                (size, if is_open { ", OPENFORWRITE" } else { "" });
            write!(
                text,
                "{path} {bytes} bytes, replicated: replication={replication}, {count} block(s){state}: "
            )?;
        }

        let mut findings = Findings::default();
        for block in &settled {
            self.judge(block, replication as usize, &mut findings);
            if block.corrupt {
                let (pool, id) = (&block.b.pool_id, block.b.block_id.cast_signed());
                writeln!(text, "\n{path}: CORRUPT blockpool {pool} block blk_{id}")?;
            }
        }
        findings.warnings.extend(weak_pipeline);
        self.totals.missing += findings.missing;
        self.totals.corrupt += findings.corrupt;
        self.totals.corrupt_files += u64::from(findings.missing.count + findings.corrupt.count > 0);
        self.write_findings(path, &findings, text)?;
        if self.options.files && self.options.blocks {
            self.write_blocks(&settled, growing, replication, text)?;
        }
        Ok(())
    }

    fn judge(&mut self, block: &LocatedBlockProto, wanted: usize, findings: &mut Findings) {
        block.locs.iter().for_each(|node| self.totals.note_datanode(node));
        let (replicas, risk) = (self.standings.count(block), self.risk(block, wanted));
        let Replicas { decommissioned, decommissioning, .. } = replicas;
        let (totals, live) = (&mut self.totals, replicas.live as usize);
        totals.replicas += replicas;
        totals.wanted_replicas += wanted as u64;
        if is_lost(block) {
            *(if block.corrupt { &mut findings.corrupt } else { &mut findings.missing }) +=
                Amount::of(block);
            return;
        }
        totals.readable += 1;
        totals.unreplicated += u64::from(wanted == 1 && replicas.all() == 1);
        totals.over_replicated += u64::from(live > wanted);
        if live < wanted {
            totals.under_replicated += 1;
            totals.missing_replicas += (wanted - live) as u64;
            findings.warnings.push(format!(
                " Under replicated {}. Target Replicas is {wanted} but found {live} live replica(s), \
                 {decommissioned} decommissioned replica(s), {decommissioning} decommissioning replica(s).",
                name(block)
            ));
        }
        let racks: HashSet<_> = block.locs.iter().map(DatanodeInfoProto::location).collect();
        if let more @ 1.. = wanted.min(totals.racks.len()).saturating_sub(racks.len()) {
            totals.misplaced += 1;
            findings.warnings.push(format!(
                " Replica placement policy is violated for {}. \
                 Block should be additionally replicated on {more} more rack(s).",
                name(block)
            ));
        }
        totals.at_risk += u64::from(risk.is_some());
        findings.warnings.extend(risk);
    }

    /// Says so if the loss of one node or rack would take a block that is meant to outlive it. The
    /// NameNode warns once of a cluster with one rack, so that is not held against each block.
    fn risk(&self, block: &LocatedBlockProto, wanted: usize) -> Option<String> {
        let is_dependable = |node: &&DatanodeInfoProto| self.standings.is_dependable(node);
        let nodes: Vec<_> = block.locs.iter().filter(is_dependable).collect();
        let on_one_rack = nodes.windows(2).all(|pair| pair[0].location() == pair[1].location());
        let why = match nodes[..] {
            [] => "No replica is on a DataNode that can be counted on".to_owned(),
            _ if wanted < 2 => return None,
            [_] => "One replica can be counted on".to_owned(),
            [first, ..] if on_one_rack && self.totals.racks.len() > 1 => {
                format!("Each replica that can be counted on is in {}", first.location())
            }
            _ => return None,
        };
        Some(format!(" At risk {}. {why}.", name(block)))
    }

    fn write_findings(&self, path: &str, findings: &Findings, text: &mut String) -> Result {
        // With `-files`, the path is already at the start of the line.
        let (lead, end) =
            if self.options.files { (String::new(), "\n") } else { (format!("\n{path}:"), ".") };
        for warning in &findings.warnings {
            writeln!(text, "{lead}{}{warning}", if self.options.files { "" } else { " " })?;
        }
        let losses = [("MISSING", findings.missing), ("CORRUPT", findings.corrupt)];
        for (word, Amount { count, bytes }) in
            losses.into_iter().filter(|(_, amount)| amount.count > 0)
        {
            write!(text, "{lead} {word} {count} blocks of total size {bytes} B{end}")?;
        }
        let is_sound =
            findings.warnings.is_empty() && findings.missing.count + findings.corrupt.count == 0;
        if is_sound && self.options.files { writeln!(text, " OK") } else { Ok(()) }
    }

    fn write_blocks(
        &self,
        settled: &[&LocatedBlockProto],
        growing: Option<&LocatedBlockProto>,
        replication: u32,
        text: &mut String,
    ) -> Result {
        for (index, block) in settled.iter().enumerate() {
            write!(text, "{index}. {} len={}", name(block), block.b.num_bytes())?;
            if block.locs.is_empty() {
                writeln!(text, " MISSING!")?;
            } else {
                let live = self.standings.count(block).live;
                writeln!(text, " Live_repl={live}{}", self.places(block))?;
            }
        }
        if let Some(block) = growing {
            write!(text, "\nUnder Construction Block:\n{}. {}", settled.len(), name(block))?;
            write!(
                text,
                " len={} Expected_repl={replication}{}",
                block.b.num_bytes(),
                self.places(block)
            )?;
        }
        writeln!(text)
    }

    fn places(&self, block: &LocatedBlockProto) -> String {
        if !self.options.racks && !self.options.locations {
            return String::new();
        }
        let places = block.locs.iter().enumerate().map(|(index, node)| {
            let address = format!("{}:{}", node.id.ip_addr, node.id.xfer_port);
            if self.options.racks {
                return format!("{}/{address}", node.location());
            }
            let storage = block.storage_i_ds.get(index).map_or("", String::as_str);
            let kind =
                block.storage_types().nth(index).unwrap_or(StorageTypeProto::Disk).as_str_name();
            format!("DatanodeInfoWithStorage[{address},{storage},{kind}]")
        });
        format!("  [{}]", places.collect::<Vec<_>>().join(", "))
    }
}

/// The NameNode names corrupt replicas only when it has no others, and then says so.
pub fn is_lost(block: &LocatedBlockProto) -> bool {
    block.corrupt || block.locs.is_empty()
}

fn name(block: &LocatedBlockProto) -> String {
    format!(
        "{}:blk_{}_{}",
        block.b.pool_id,
        block.b.block_id.cast_signed(),
        block.b.generation_stamp
    )
}

#[cfg(test)]
mod tests;
