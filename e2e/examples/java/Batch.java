import java.nio.file.Files;
import java.nio.file.Paths;
import java.util.Arrays;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.util.Tool;
import org.apache.hadoop.util.ToolRunner;

/** Runs many of Hadoop's tools in one JVM. Each line of a file is a class and its arguments. */
public class Batch {
  public static void main(String[] args) throws Exception {
    for (String line : Files.readAllLines(Paths.get(args[0]))) {
      String[] words = line.split("\t");
      Tool tool = newTool(words[0]);
      String[] arguments = Arrays.copyOfRange(words, 1, words.length);
      int status = ToolRunner.run(new Configuration(), tool, arguments);
      if (status != 0) {
        System.err.println(line + " ended with " + status);
        System.exit(1);
      }
    }
    System.exit(0);
  }

  private static Tool newTool(String name) throws ReflectiveOperationException {
    var constructor = Class.forName(name).asSubclass(Tool.class).getDeclaredConstructor();
    // That of Grep is private.
    constructor.setAccessible(true);
    return constructor.newInstance();
  }
}
