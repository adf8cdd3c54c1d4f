import java.io.IOException;
import java.util.Random;
import java.util.function.IntFunction;
import org.apache.hadoop.conf.Configured;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.io.BytesWritable;
import org.apache.hadoop.io.DoubleWritable;
import org.apache.hadoop.io.IntWritable;
import org.apache.hadoop.io.LongWritable;
import org.apache.hadoop.io.NullWritable;
import org.apache.hadoop.io.SequenceFile;
import org.apache.hadoop.io.SequenceFile.Writer;
import org.apache.hadoop.io.VLongWritable;
import org.apache.hadoop.io.Writable;
import org.apache.hadoop.util.Tool;

/** Writes a SequenceFile for each type of key, named after it, and a partition file for ints. */
public class SortInputs extends Configured implements Tool {
  private static final int RECORDS = 3000;
  private final Random random = new Random(1);

  @Override
  public int run(String[] args) throws IOException {
    Path folder = new Path(args[0]);
    write(folder, index -> new BytesWritable(bytes(8 + index % 20)));
    write(folder, index -> new IntWritable(random.nextInt()));
    write(folder, index -> new LongWritable(random.nextLong()));
    write(folder, index -> new VLongWritable(random.nextLong() >> (index % 24)));
    write(folder, index -> new DoubleWritable(random.nextGaussian()));
    try (Writer points = create(new Path(folder, "points"), IntWritable.class, NullWritable.class)) {
      points.append(new IntWritable(-1_000_000_000), NullWritable.get());
      points.append(new IntWritable(5), NullWritable.get());
    }
    return 0;
  }

  private void write(Path folder, IntFunction<Writable> keys) throws IOException {
    Class<?> type = keys.apply(0).getClass();
    try (Writer file = create(new Path(folder, type.getSimpleName()), type, BytesWritable.class)) {
      for (int index = 0; index < RECORDS; index++) {
        file.append(keys.apply(index), new BytesWritable(bytes(index % 7)));
      }
    }
  }

  private Writer create(Path path, Class<?> key, Class<?> value) throws IOException {
    return SequenceFile.createWriter(
        getConf(), Writer.file(path), Writer.keyClass(key), Writer.valueClass(value));
  }

  private byte[] bytes(int length) {
    byte[] bytes = new byte[length];
    random.nextBytes(bytes);
    return bytes;
  }
}
