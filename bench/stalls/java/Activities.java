import java.io.IOException;
import java.util.Arrays;
import java.util.List;
import org.apache.hadoop.fs.FSDataInputStream;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.hdfs.DFSOutputStream;
import org.apache.hadoop.hdfs.client.HdfsDataInputStream;
import org.apache.hadoop.hdfs.protocol.DatanodeInfo;

/** The kinds of work. Each checks every answer. */
final class Activities {
  static final int RECORD_BYTES = 4000;
  static final long SMALL_BLOCK_BYTES = 1 << 20;
  static final long LARGE_BLOCK_BYTES = 128 << 20;

  private Activities() {}

  /** A rename or delete that a retry ran twice would answer false. */
  static final class Names extends Activity {
    private final FileSystem fs;
    private long number;

    Names(FileSystem fs) {
      super("names", 5);
      this.fs = fs;
    }

    @Override
    void step() throws IOException {
      Path first = new Path("/names/" + number++);
      Path second = first.suffix("-renamed");
      called(fs.mkdirs(first), "cannot make " + first);
      called(fs.rename(first, second), "cannot rename " + first);
      called(!fs.exists(first), first + " outlived its rename");
      called(fs.delete(second, false), "cannot delete " + second);
      expect(!fs.exists(second), second + " outlived its deletion");
    }

    private void called(boolean holds, String problem) throws IOException {
      progress();
      expect(holds, problem);
    }
  }

  static final class NewFiles extends Activity {
    private final Ledger ledger;

    NewFiles(Ledger ledger) {
      super("new-files", 25);
      this.ledger = ledger;
    }

    @Override
    void step() throws IOException {
      Ledger.File file = ledger.new File(SMALL_BLOCK_BYTES);
      progress();
      file.write(RECORD_BYTES);
      file.close();
    }
  }

  static final class Reads extends Activity {
    private final Ledger ledger;

    Reads(Ledger ledger) {
      super("reads", 10);
      this.ledger = ledger;
    }

    @Override
    void step() throws IOException {
      Ledger.File file = ledger.anyClosed(RECORD_BYTES);
      try (FSDataInputStream in = ledger.fs.open(file.path)) {
        progress();
        file.checkAll(in);
      }
    }
  }

  /** Flushes one record after another to a file that stays open. It needs a block every few seconds. */
  static final class Log extends Activity {
    private final Ledger ledger;
    private volatile Ledger.File file;
    private boolean broken;

    Log(Ledger ledger) throws IOException {
      super("log", 10);
      this.ledger = ledger;
      file = ledger.new File(SMALL_BLOCK_BYTES);
    }

    @Override
    void step() throws IOException {
      if (broken) {
        file = ledger.new File(SMALL_BLOCK_BYTES);
      }
      broken = true;
      file.write(RECORD_BYTES);
      file.flush();
      broken = false;
    }

    @Override
    void release() throws IOException {
      file.close();
    }
  }

  /** Opens the log anew, and must find the last record that was flushed. */
  static final class Tail extends Activity {
    private final Log log;

    Tail(Log log) {
      super("tail", 25);
      this.log = log;
    }

    @Override
    void step() throws IOException {
      Ledger.File file = log.file;
      long promised = file.promised;
      try (FSDataInputStream in = log.ledger.fs.open(file.path)) {
        progress();
        if (promised > 0) {
          in.seek(promised - RECORD_BYTES);
          file.check(in, RECORD_BYTES);
        }
      }
    }
  }

  /** Streams a file that is larger than any socket buffer. Its DataNode becomes the victim. */
  static final class AimedReader extends Activity {
    private static final int STEP_BYTES = 128 << 10;

    private final Ledger.File file;
    private final HdfsDataInputStream in;
    final String victim;

    AimedReader(FileSystem fs, Ledger.File file) throws IOException {
      super("reader", 10);
      this.file = file;
      in = (HdfsDataInputStream) fs.open(file.path);
      step();
      victim = in.getCurrentDatanode().getIpAddr();
    }

    @Override
    void step() throws IOException {
      if (in.getPos() + STEP_BYTES > file.promised) {
        in.seek(0);
      }
      file.check(in, STEP_BYTES);
    }

    @Override
    boolean usesVictim() {
      return in.getCurrentDatanode().getIpAddr().equals(victim);
    }

    @Override
    void release() throws IOException {
      in.close();
    }
  }

  /** Flushes records down a pipeline that holds the victim. It is named after the victim's place. */
  static final class AimedWriter extends Activity {
    private final Ledger.File file;
    private final String victim;

    AimedWriter(Ledger.File file, String victim) {
      super("writer-" + (pipeline(file).indexOf(victim) + 1), 20);
      this.file = file;
      this.victim = victim;
    }

    static List<String> pipeline(Ledger.File file) {
      DatanodeInfo[] nodes = ((DFSOutputStream) file.out.getWrappedStream()).getPipeline();
      return Arrays.stream(nodes).map(DatanodeInfo::getIpAddr).toList();
    }

    @Override
    void step() throws IOException {
      file.write(RECORD_BYTES);
      file.flush();
    }

    @Override
    boolean usesVictim() {
      return pipeline(file).contains(victim);
    }

    @Override
    void release() throws IOException {
      file.close();
    }
  }
}
