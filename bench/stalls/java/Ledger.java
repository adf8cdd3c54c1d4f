import java.io.IOException;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Random;
import java.util.concurrent.ThreadLocalRandom;
import java.util.concurrent.atomic.AtomicInteger;
import org.apache.hadoop.fs.FSDataInputStream;
import org.apache.hadoop.fs.FSDataOutputStream;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;

/** Makes files whose every byte follows from their number, and knows what each must hold. */
final class Ledger {
  /** A prime, so that a misplaced packet or block does not match. */
  private static final byte[] NOISE = new byte[1_000_003];

  private static final short REPLICATION = 3;

  static {
    new Random(1).nextBytes(NOISE);
  }

  final FileSystem fs;
  private final AtomicInteger numbers = new AtomicInteger();
  private final List<File> files = new ArrayList<>();

  Ledger(FileSystem fs) {
    this.fs = fs;
  }

  final class File {
    private final int number = numbers.getAndIncrement();
    final Path path = new Path("/files/" + number / 1000 + "/" + number);
    final FSDataOutputStream out;
    /** The length that the cluster has acknowledged. */
    volatile long promised;

    private volatile boolean closed;

    File(long blockBytes) throws IOException {
      out = fs.create(path, false, 4096, REPLICATION, blockBytes);
      synchronized (files) {
        files.add(this);
      }
    }

    private byte[] contents(long offset, int length) {
      byte[] bytes = new byte[length];
      int at = (int) ((number * 7919L + offset) % NOISE.length);
      for (int done = 0, part; done < length; done += part, at = 0) {
        part = Math.min(length - done, NOISE.length - at);
        System.arraycopy(NOISE, at, bytes, done, part);
      }
      return bytes;
    }

    void write(int length) throws IOException {
      out.write(contents(out.getPos(), length));
    }

    void flush() throws IOException {
      out.hflush();
      promised = out.getPos();
    }

    void close() throws IOException {
      long length = out.getPos();
      out.close();
      promised = length;
      closed = true;
    }

    /** Reads on from the stream's position. */
    void check(FSDataInputStream in, int length) throws IOException {
      long offset = in.getPos();
      byte[] actual = new byte[length];
      in.readFully(actual);
      boolean same = Arrays.equals(actual, contents(offset, length));
      Activity.expect(same, path + " has wrong bytes after " + offset);
    }

    void checkAll(FSDataInputStream in) throws IOException {
      while (in.getPos() < promised) {
        check(in, (int) Math.min(promised - in.getPos(), 1 << 20));
      }
      Activity.expect(!closed || in.read() == -1, path + " is too long");
    }
  }

  /** A closed file of at most this length. There must be one. */
  File anyClosed(long bytes) {
    synchronized (files) {
      while (true) {
        File file = files.get(ThreadLocalRandom.current().nextInt(files.size()));
        if (file.closed && file.promised <= bytes) {
          return file;
        }
      }
    }
  }

  /** Reads back all that was acknowledged, and gives "files bytes damaged-files". */
  String audit() {
    long damaged = files.parallelStream().filter(file -> !isIntact(file)).count();
    return files.size() + " " + files.stream().mapToLong(f -> f.promised).sum() + " " + damaged;
  }

  private boolean isIntact(File file) {
    try (FSDataInputStream in = fs.open(file.path)) {
      file.checkAll(in);
      return true;
    } catch (IOException error) {
      System.err.println("CLIENT ERROR in the audit: " + error);
      return false;
    }
  }
}
