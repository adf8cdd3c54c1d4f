import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.streaming.StreamJob;
import org.apache.hadoop.util.ToolRunner;

/**
 * Runs many streaming jobs in one JVM, and prints each one's name and exit code. In the file that it
 * is given, a job is its name and its arguments, parted by ASCII's unit and record separators.
 */
public final class StreamJobs {
  private StreamJobs() {}

  public static void main(String[] arguments) throws Exception {
    for (String job : Files.readString(Path.of(arguments[0])).split("\u001e")) {
      String[] words = job.split("\u001f", -1);
      String[] options = Arrays.copyOfRange(words, 1, words.length);
      System.err.println("==== " + words[0]);
      int code = ToolRunner.run(new Configuration(), new StreamJob(), options);
      System.out.println("exit " + words[0] + " " + code);
    }
    System.exit(0);
  }
}
