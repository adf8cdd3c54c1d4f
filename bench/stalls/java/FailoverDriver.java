import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FileSystem;

/**
 * Keeps the stock client busy, with no setting of its own, and answers each line of its input with
 * one line. driver.py says what the orders mean.
 */
final class FailoverDriver {
  private static final int PIPELINE_NODES = 3;
  private static final int AIMING_ATTEMPTS = 200;

  private final Ledger ledger;
  private final Ledger.File large;
  private final List<Activity> mix;
  private final List<Activity> aimed = new ArrayList<>();

  private FailoverDriver(FileSystem fs) throws IOException {
    ledger = new Ledger(fs);
    large = ledger.new File(Activities.LARGE_BLOCK_BYTES);
    large.write(64 << 20);
    large.close();
    var newFiles = new Activities.NewFiles(ledger);
    newFiles.step();
    var log = new Activities.Log(ledger);
    var reads = new Activities.Reads(ledger);
    mix = List.of(new Activities.Names(fs), newFiles, reads, log, new Activities.Tail(log));
    mix.forEach(Thread::start);
  }

  public static void main(String[] arguments) throws Exception {
    var driver = new FailoverDriver(FileSystem.get(new Configuration()));
    var orders = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
    for (String order; (order = orders.readLine()) != null; ) {
      System.out.println(
          switch (order) {
            case "aim" -> driver.aim();
            case "recover" -> driver.recover();
            case "report" -> driver.report();
            case "end" -> driver.end();
            case "audit" -> driver.ledger.audit();
            default -> throw new IllegalArgumentException("unknown order " + order);
          });
    }
  }

  private String aim() throws IOException {
    var reader = new Activities.AimedReader(ledger.fs, large);
    Map<Integer, Activity> writers = new HashMap<>();
    for (int attempt = 0; writers.size() < PIPELINE_NODES; attempt++) {
      Activity.expect(attempt < AIMING_ATTEMPTS, "no pipeline has " + reader.victim + " in place");
      Ledger.File file = ledger.new File(Activities.LARGE_BLOCK_BYTES);
      file.write(Activities.RECORD_BYTES);
      file.flush();
      List<String> pipeline = Activities.AimedWriter.pipeline(file);
      int place = pipeline.indexOf(reader.victim);
      if (pipeline.size() == PIPELINE_NODES && place >= 0 && !writers.containsKey(place)) {
        writers.put(place, new Activities.AimedWriter(file, reader.victim));
      } else {
        file.close();
      }
    }
    aimed.add(reader);
    aimed.addAll(writers.values());
    aimed.forEach(Thread::start);
    return reader.victim;
  }

  private List<Activity> all() {
    return Stream.concat(mix.stream(), aimed.stream()).toList();
  }

  private String recover() throws InterruptedException, IOException {
    for (Activity activity : all()) {
      activity.awaitRecovery();
    }
    return "recovered";
  }

  private String report() throws InterruptedException {
    for (Activity activity : aimed) {
      activity.end();
    }
    String report = all().stream().map(Activity::report).collect(Collectors.joining(" "));
    aimed.clear();
    return report;
  }

  private String end() throws InterruptedException {
    for (Activity activity : mix) {
      activity.end();
    }
    return report();
  }
}
