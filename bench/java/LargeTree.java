import java.io.IOException;
import java.io.OutputStream;
import java.net.URI;
import java.util.Arrays;
import java.util.Collections;
import java.util.concurrent.Callable;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.stream.LongStream;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.fs.permission.FsPermission;
import org.apache.hadoop.hdfs.DistributedFileSystem;
import org.apache.hadoop.hdfs.protocol.DSQuotaExceededException;
import org.apache.hadoop.hdfs.protocol.DatanodeInfo;
import org.apache.hadoop.hdfs.protocol.NSQuotaExceededException;
import org.apache.hadoop.security.AccessControlException;

/**
 * An ordinary user renames and deletes a large tree under quotas, while another client is timed.
 * The arguments are the NameNode's URI and the number of entries, in thousands. Each step prints,
 * with tabs, its name, its own time, the number of the other client's changes, and their median,
 * 99th percentile and longest time, in nanoseconds. A wrong count or a missing refusal ends the
 * process.
 */
record LargeTree(
    DistributedFileSystem superuser,
    FileSystem owner,
    FileSystem bystander,
    ExecutorService pool,
    int folders) {
  /** The folder, one file, and chains of directories, since one call makes a whole chain. */
  private static final int ENTRIES_PER_FOLDER = 1000;

  private static final int CHAIN_DEPTH = 10;
  private static final int FILE_BYTES = 4096;
  private static final int REPLICAS = 3;
  private static final int BUILDERS = 16;
  /** One alone may be over before the other client makes a call. Odd, so that the tree moves. */
  private static final int RENAMES = 101;

  private static final int IDLE_MILLIS = 3000;
  private static final Path FROM = new Path("/from");
  private static final Path TO = new Path("/to");
  private static final Path ASIDE = new Path("/aside");

  private interface Work {
    void run() throws Exception;
  }

  /** Of some work, and of each change that the other client made and read back, shortest first. */
  private record Times(long work, long[] others) {
    long percentile(int percent) {
      return others[Math.min(others.length * percent / 100, others.length - 1)];
    }
  }

  public static void main(String[] arguments) throws Exception {
    URI uri = new URI(arguments[0]);
    Configuration conf = new Configuration();
    // Hadoop's default. A client that is given one plain address does not send a slow call again.
    conf.setInt("ipc.client.rpc-timeout.ms", 0);
    ExecutorService pool = Executors.newCachedThreadPool();
    try (FileSystem superuser = FileSystem.newInstance(uri, conf);
        FileSystem owner = FileSystem.newInstance(uri, conf, "owner");
        FileSystem bystander = FileSystem.newInstance(uri, conf, "bystander")) {
      int folders = Integer.parseInt(arguments[1]);
      new LargeTree((DistributedFileSystem) superuser, owner, bystander, pool, folders).run();
    } finally {
      pool.shutdownNow();
    }
  }

  private void run() throws Exception {
    give(FROM, "owner");
    give(TO, "owner");
    give(ASIDE, "bystander");
    build();
    // Warms the other client up.
    observe(() -> Thread.sleep(IDLE_MILLIS));
    report("nothing", 1, () -> Thread.sleep(IDLE_MILLIS));
    rename();
    delete();
  }

  private void give(Path directory, String user) throws IOException {
    superuser.mkdirs(directory);
    superuser.setOwner(directory, user, null);
  }

  private static Path tree(Path parent) {
    return new Path(parent, "tree");
  }

  /** It lies at the end of the folder's first chain. */
  private static Path file(Path parent, int folder) {
    return new Path(chain(parent, folder, 0, CHAIN_DEPTH), "file");
  }

  private static Path chain(Path parent, int folder, int name, int depth) {
    return new Path(tree(parent), folder + "/" + name + "/d".repeat(depth - 1));
  }

  /** What a quota on the tree's parent counts: also that parent, and the top of the tree. */
  private long names() {
    return 2 + (long) folders * ENTRIES_PER_FOLDER;
  }

  private long storedBytes() {
    return (long) folders * FILE_BYTES * REPLICAS;
  }

  private void build() throws Exception {
    AtomicInteger next = new AtomicInteger();
    Callable<Void> builder =
        () -> {
          for (int folder; (folder = next.getAndIncrement()) < folders; ) {
            int directories = ENTRIES_PER_FOLDER - 2;
            for (int made = 0; made < directories; made += CHAIN_DEPTH) {
              owner.mkdirs(chain(FROM, folder, made, Math.min(CHAIN_DEPTH, directories - made)));
            }
            try (OutputStream out = owner.create(file(FROM, folder), (short) REPLICAS)) {
              out.write(new byte[FILE_BYTES]);
            }
          }
          return null;
        };
    for (Future<Void> outcome : pool.invokeAll(Collections.nCopies(BUILDERS, builder))) {
      outcome.get();
    }
    expect(replicas() >= folders, "the NameNode counts too few replicas");
  }

  private void rename() throws Exception {
    superuser.setQuota(FROM, names(), storedBytes());
    expectRefusal(NSQuotaExceededException.class, () -> owner.mkdirs(new Path(tree(FROM), "more")));
    superuser.setQuota(TO, names() - 1, storedBytes());
    expectRefusal(NSQuotaExceededException.class, () -> move(FROM, TO));
    superuser.setQuota(TO, names(), storedBytes() - 1);
    expectRefusal(DSQuotaExceededException.class, () -> move(FROM, TO));
    superuser.setQuota(TO, names(), storedBytes());
    expectUsage(FROM, names(), folders, storedBytes());
    expectUsage(TO, 1, 0, 0);

    report(
        "rename",
        RENAMES,
        () -> {
          move(FROM, TO);
          for (int done = 1; done < RENAMES; done += 2) {
            move(TO, FROM);
            move(FROM, TO);
          }
        });
    expectUsage(FROM, 1, 0, 0);
    expectUsage(TO, names(), folders, storedBytes());
  }

  private void move(Path from, Path to) throws IOException {
    expect(owner.rename(tree(from), tree(to)), "rename returned false");
  }

  private void delete() throws Exception {
    Work delete = () -> expect(owner.delete(tree(TO), true), "delete returned false");
    Path locked = file(TO, folders / 2).getParent();
    superuser.setPermission(locked, new FsPermission("555"));
    report("delete, refused", 1, () -> expectRefusal(AccessControlException.class, delete));
    expectUsage(TO, names(), folders, storedBytes());

    superuser.setPermission(locked, new FsPermission("755"));
    report("delete", 1, delete);
    expectUsage(TO, 1, 0, 0);
    report("freeing what was deleted", 1, this::awaitNoReplicas);
  }

  /** Every folder has a block, so the last one goes when the whole tree has been gone through. */
  private void awaitNoReplicas() throws Exception {
    long deadline = System.nanoTime() + TimeUnit.MINUTES.toNanos(10);
    while (replicas() > 0) {
      expect(System.nanoTime() < deadline, "the deleted tree still has replicas");
      Thread.sleep(100);
    }
  }

  private long replicas() throws IOException {
    return Arrays.stream(superuser.getDataNodeStats()).mapToLong(DatanodeInfo::getNumBlocks).sum();
  }

  private void report(String step, int repeats, Work work) throws Exception {
    Times times = observe(work);
    System.out.printf(
        "%s\t%d\t%d\t%d\t%d\t%d%n",
        step,
        times.work() / repeats,
        times.others().length,
        times.percentile(50),
        times.percentile(99),
        times.percentile(100));
  }

  private Times observe(Work work) throws Exception {
    AtomicBoolean isOver = new AtomicBoolean();
    CountDownLatch calling = new CountDownLatch(1);
    Future<LongStream> others =
        pool.submit(
            () -> {
              LongStream.Builder times = LongStream.builder();
              calling.countDown();
              do {
                long started = System.nanoTime();
                long stamp = started & Integer.MAX_VALUE;
                bystander.setTimes(ASIDE, stamp, -1);
                long read = bystander.getFileStatus(ASIDE).getModificationTime();
                times.add(System.nanoTime() - started);
                expect(read == stamp, "the other client did not read back its change");
              } while (!isOver.get());
              return times.build();
            });
    calling.await();
    long started = System.nanoTime();
    try {
      work.run();
    } finally {
      isOver.set(true);
    }
    return new Times(System.nanoTime() - started, others.get().sorted().toArray());
  }

  private void expectUsage(Path directory, long names, long files, long bytes) throws IOException {
    var quota = superuser.getQuotaUsage(directory);
    expect(
        quota.getFileAndDirectoryCount() == names && quota.getSpaceConsumed() == bytes,
        "wrong quota usage of " + directory + ": " + quota);
    var summary = superuser.getContentSummary(directory);
    expect(
        summary.getDirectoryCount() == names - files
            && summary.getFileCount() == files
            && summary.getSpaceConsumed() == bytes,
        "wrong summary of " + directory + ": " + summary);
  }

  private static void expectRefusal(Class<? extends IOException> kind, Work work) throws Exception {
    try {
      work.run();
    } catch (IOException refusal) {
      if (kind.isInstance(refusal)) {
        return;
      }
      throw refusal;
    }
    throw new IOException("a call succeeded that should throw " + kind.getSimpleName());
  }

  private static void expect(boolean holds, String problem) throws IOException {
    if (!holds) {
      throw new IOException(problem);
    }
  }
}
