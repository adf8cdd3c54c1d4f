import java.io.IOException;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FSDataInputStream;
import org.apache.hadoop.fs.FSDataOutputStream;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;

/**
 * Reads one file and appends to another, slowly, until each fails. It prints "MODE open" after the
 * first step, and "MODE ended" with the time of the last step that succeeded, and the error.
 */
public final class Holder {
  private static final int STEP_BYTES = 64 << 10;
  private static final int PAUSE_MS = 50;

  private interface Step {
    void run() throws IOException;
  }

  public static void main(String[] arguments) throws Exception {
    FileSystem fs = FileSystem.get(new Configuration());
    FSDataInputStream in = fs.open(new Path(arguments[0]));
    FSDataOutputStream out = fs.append(new Path(arguments[1]));
    Thread reader = new Thread(() -> repeat("read", () -> in.readFully(new byte[STEP_BYTES])));
    reader.start();
    repeat(
        "write",
        () -> {
          out.writeBytes("line\n");
          out.hflush();
        });
    reader.join();
    // Closing the file system would only fail again.
    Runtime.getRuntime().halt(0);
  }

  private static void repeat(String mode, Step step) {
    long lastSuccessMs = 0;
    try {
      while (true) {
        step.run();
        if (lastSuccessMs == 0) {
          System.out.println(mode + " open");
        }
        lastSuccessMs = System.currentTimeMillis();
        Thread.sleep(PAUSE_MS);
      }
    } catch (IOException | InterruptedException error) {
      String why = error.toString().lines().findFirst().orElse("");
      System.out.println(mode + " ended " + lastSuccessMs + " " + why);
    }
  }
}
