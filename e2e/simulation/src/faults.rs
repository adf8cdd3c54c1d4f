//! What goes wrong.
//!
//! Passing faults overlap freely. Those that destroy data strike only what the promise says may be
//! lost: one voter of three, and one rack while the other two are left in peace.

use std::time::Duration;

use howdah_control::admin::admin_client::AdminClient;
use howdah_control::admin::{Duty, SetDutyRequest};
use howdah_control::voters::HandOverRequest;
use howdah_control::voters::voters_client::VotersClient;
use howdah_host::{Disk, MemoryDisk};
use rand::RngExt;
use rand::rngs::StdRng;
use rand::seq::{IndexedRandom, SliceRandom};

use crate::clients::SharedModel;
use crate::cluster::{self, Cluster};
use crate::report::tally;
use crate::world::{self, Link, MachineId, World, now};

const LONGEST_FAULT: Duration = Duration::from_secs(7);
const LONGEST_CALM: Duration = Duration::from_millis(1500);

/// `None` if the fault has nothing to strike in this run.
type Fault = (&'static str, fn(&mut Nemesis) -> Option<()>);

const CRASHES: [Fault; 3] = [
    ("kills", |it| it.kill()),
    ("power cuts of one machine", |it| it.cut_power()),
    ("power cuts in the middle of a change", |it| it.cut_power_midway()),
];

const OTHERS: [Fault; 16] = [
    ("pauses", |it| it.pause()),
    ("machines cut off", |it| it.cut_off()),
    ("voters cut off from the others only", |it| it.cut_off_from_voters()),
    ("partitions, some one-way", |it| it.partition()),
    ("slow links", |it| it.impair(|link| &mut link.slow_until)),
    ("links that reset connections", |it| it.impair(|link| &mut link.flaky_until)),
    ("returns on a new address", |it| it.readdress()),
    ("names that do not resolve", |it| it.hide_name()),
    ("full disks", |it| it.fill_disk()),
    ("failed syncs", |it| it.fail_sync()),
    ("flipped bits", |it| it.rot()),
    ("failed volumes", |it| it.fail_volume()),
    ("lost disks", |it| it.lose_disks()),
    ("handovers asked for", |it| it.hand_over()),
    ("changes of duty asked for", |it| it.change_duty()),
    ("nodes wiped on the word that they may stop", |it| it.retire()),
];

pub fn names() -> impl Iterator<Item = &'static str> {
    CRASHES.iter().chain(&OTHERS).map(|(name, _)| *name)
}

pub struct Nemesis<'a> {
    pub world: &'a mut World,
    pub random: &'a mut StdRng,
    pub cluster: &'a Cluster,
    pub model: SharedModel,
    /// Where an administrator types. No fault touches it.
    pub console: MachineId,
    pub clients: Vec<MachineId>,
    /// The DataNodes that passing faults may touch.
    pub exposed: Vec<MachineId>,
    /// The voter and the DataNodes whose data may be destroyed.
    pub expendable: Vec<MachineId>,
    pub has_retired: bool,
}

impl Nemesis<'_> {
    /// Crashes, so close together that they hit every step of a first start.
    pub fn spoil_first_start(&mut self) {
        for _ in 0..self.random.random_range(1..8) {
            self.strike(&CRASHES);
            let calm = Duration::from_millis(1 << self.random.random_range(0..10));
            self.world.run_for(calm);
            let cluster = self.cluster;
            cluster.daemons().into_iter().for_each(|it| self.world[it].down_until = now());
        }
    }

    /// A run has only some kinds of fault, so that each of them gets to meet the others often.
    pub fn rage(&mut self, time: Duration) {
        let mut kinds = [&CRASHES[..], &OTHERS].concat();
        kinds.shuffle(self.random);
        kinds.truncate(self.random.random_range(2..=10));
        let end = now() + time;
        while now() < end {
            self.strike(&kinds);
            let calm = self.random.random_range(Duration::ZERO..LONGEST_CALM);
            self.world.run_for(calm);
        }
    }

    fn strike(&mut self, kinds: &[Fault]) {
        if let Some((name, fault)) = kinds.choose(self.random)
            && fault(self).is_some()
        {
            tracing::warn!("that was one of the {name}");
            tally(name);
        }
    }

    /// Short times are as likely as long ones.
    fn duration(&mut self) -> Duration {
        let longest = LONGEST_FAULT / [1, 1, 4, 20][self.random.random_range(0..4)];
        let time = self.random.random_range(Duration::ZERO..longest);
        tracing::warn!("for {time:.2?}");
        time
    }

    fn pick(&mut self, machines: &[MachineId]) -> Option<MachineId> {
        let machine = *machines.choose(self.random)?;
        tracing::warn!("a fault at {}", world::name(machine));
        Some(machine)
    }

    fn daemon(&mut self) -> Option<MachineId> {
        let group = if self.random.random() { &self.cluster.voters } else { &self.exposed };
        self.pick(&group.clone())
    }

    fn victim(&mut self) -> Option<MachineId> {
        self.pick(&self.expendable.clone())
    }

    fn disk(&mut self, machine: MachineId) -> Option<MemoryDisk> {
        self.world[machine].disks.choose(self.random).cloned()
    }

    fn kill(&mut self) -> Option<()> {
        let (machine, downtime) = (self.daemon()?, self.duration());
        self.world[machine].kill(downtime);
        Some(())
    }

    fn cut_power(&mut self) -> Option<()> {
        let (machine, downtime) = (self.daemon()?, self.duration());
        self.world[machine].cut_power(downtime);
        Some(())
    }

    fn cut_power_midway(&mut self) -> Option<()> {
        let machine = self.daemon()?;
        self.disk(machine)?.stop_after(self.random.random_range(1..60));
        self.world[machine].is_doomed = true;
        Some(())
    }

    fn pause(&mut self) -> Option<()> {
        let (machine, end) = (self.daemon()?, now() + self.duration());
        self.world[machine].paused_until = end;
        Some(())
    }

    fn cut_off(&mut self) -> Option<()> {
        let machine = self.daemon()?;
        let others = [self.cluster.daemons(), self.clients.clone()].concat();
        self.sever(&[machine], &others, true);
        Some(())
    }

    /// Its readers still reach it, while writers move on to its successor.
    fn cut_off_from_voters(&mut self) -> Option<()> {
        let voters = &self.cluster.voters;
        let machine = self.pick(&voters[self.cluster.namenode_seats()])?;
        self.sever(&[machine], voters, true);
        Some(())
    }

    fn partition(&mut self) -> Option<()> {
        let mut machines = [&self.cluster.voters[..], &self.exposed, &self.clients].concat();
        machines.shuffle(self.random);
        let (left, right) = machines.split_at(self.random.random_range(1..machines.len()));
        tracing::warn!(left = ?left.iter().copied().map(world::name).collect::<Vec<_>>());
        let both_ways = self.random.random();
        self.sever(left, right, both_ways);
        Some(())
    }

    fn sever(&mut self, left: &[MachineId], right: &[MachineId], both_ways: bool) {
        self.change_links(left, right, both_ways, |link| &mut link.cut_until);
    }

    fn impair(&mut self, until: fn(&mut Link) -> &mut Duration) -> Option<()> {
        let others = [&self.cluster.voters[..], &self.exposed, &self.clients].concat();
        let machine = self.pick(&others)?;
        self.change_links(&[machine], &others, true, until);
        Some(())
    }

    fn change_links(
        &mut self,
        left: &[MachineId],
        right: &[MachineId],
        both_ways: bool,
        until: fn(&mut Link) -> &mut Duration,
    ) {
        let end = now() + self.duration();
        let pairs = left.iter().flat_map(|from| right.iter().map(|to| (*from, *to)));
        for (from, to) in pairs.filter(|(from, to)| from != to) {
            for pair in [Some((from, to)), both_ways.then_some((to, from))].into_iter().flatten() {
                world::network(|network| *until(network.links.entry(pair).or_default()) = end);
            }
        }
    }

    fn readdress(&mut self) -> Option<()> {
        let (machine, downtime) = (self.daemon()?, self.duration());
        self.world[machine].cut_power(downtime);
        world::network(|network| network.interfaces[machine.0].ip = network.new_ip());
        Some(())
    }

    /// As with a pod that is being replaced.
    fn hide_name(&mut self) -> Option<()> {
        let (machine, end) = (self.pick(&self.cluster.voters)?, now() + self.duration());
        self.world[machine].kill(Duration::ZERO);
        world::network(|network| network.interfaces[machine.0].unresolvable_until = end);
        Some(())
    }

    fn fill_disk(&mut self) -> Option<()> {
        let (machine, end) = (self.daemon()?, now() + self.duration());
        let free_bytes = [0, 2_000, 100_000][self.random.random_range(0..3)];
        for disk in &self.world[machine].disks {
            disk.set_capacity(
                disk.files().iter().map(|(_, bytes)| bytes).sum::<u64>() + free_bytes,
            );
        }
        self.world[machine].full_until = end;
        self.model.lock().metadata_disk_was_full |= self.cluster.voters.contains(&machine);
        Some(())
    }

    /// A DataNode then condemns the replica, with what was synced before.
    fn fail_sync(&mut self) -> Option<()> {
        let machine = self.pick(&[&self.cluster.voters[..], &self.expendable].concat())?;
        self.disk(machine)?.fail_next_sync();
        Some(())
    }

    fn rot(&mut self) -> Option<()> {
        let machine = self.victim()?;
        let disk = self.disk(machine)?;
        let files = disk.files();
        let (path, _) = files.choose(self.random)?;
        // Most of a large file is padding, in which a flipped bit would prove nothing.
        let bytes = disk.read(path).ok()?;
        let used: Vec<_> = (0..bytes.len()).filter(|place| bytes[*place] != 0).collect();
        let bit = *used.choose(self.random)? as u64 * 8 + self.random.random_range(0..8);
        tracing::warn!(path = %path.display(), bit);
        disk.flip_bit(path, bit);
        Some(())
    }

    /// It takes no change until the process restarts, as after a remount to read-only.
    fn fail_volume(&mut self) -> Option<()> {
        let machine = self.victim().filter(|it| !self.cluster.voters.contains(it))?;
        self.disk(machine)?.stop_after(0);
        Some(())
    }

    fn lose_disks(&mut self) -> Option<()> {
        let (machine, downtime) = (self.victim()?, self.duration());
        self.world[machine].cut_power(downtime);
        let first = self.random.random_range(0..self.world[machine].disks.len());
        self.world[machine].replace_disks(first);
        Some(())
    }

    fn hand_over(&mut self) -> Option<()> {
        let seat = self.random.random_range(self.cluster.namenode_seats());
        self.world[self.console].spawn(async move {
            VotersClient::new(cluster::control(seat)).hand_over(HandOverRequest { to: None }).await
        });
        Some(())
    }

    /// Leaves the first exposed node to [`Self::retire`].
    fn change_duty(&mut self) -> Option<()> {
        let others = self.exposed[1..].to_vec();
        let machine = self.pick(&others)?;
        let duty = *[Duty::InService, Duty::Maintenance, Duty::Decommission].choose(self.random)?;
        self.set_duty(machine, duty);
        Some(())
    }

    /// Whatever else is going on, and whatever the replication, that must lose nothing.
    fn retire(&mut self) -> Option<()> {
        let machine = *self.exposed.first().filter(|_| !self.has_retired)?;
        self.set_duty(machine, Duty::Decommission);
        let seat = self.random.random_range(self.cluster.namenode_seats());
        let status = self.world.finish(self.console, LONGEST_CALM, cluster::status(seat))?.ok()?;
        let (name, nodes) = (world::name(machine), status.datanodes);
        nodes.iter().find(|node| node.host_name == name && node.may_stop)?;
        self.has_retired = true;
        self.world[machine].cut_power(LONGEST_FAULT);
        self.world[machine].replace_disks(0);
        Some(())
    }

    fn set_duty(&mut self, machine: MachineId, duty: Duty) {
        let nodes = vec![world::name(machine)];
        let request = SetDutyRequest { nodes, duty: duty.into(), maintenance_seconds: 10 };
        for seat in self.cluster.namenode_seats() {
            let request = request.clone();
            self.world[self.console].spawn(async move {
                AdminClient::new(cluster::control(seat)).set_duty(request).await
            });
        }
    }
}
