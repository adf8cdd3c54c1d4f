import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.FileNotFoundException;
import java.io.IOException;
import java.net.URI;
import java.util.StringJoiner;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FSDataOutputStream;
import org.apache.hadoop.fs.FileStatus;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Options.Rename;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.hdfs.DistributedFileSystem;
import org.apache.hadoop.ipc.RemoteException;

/** One client: a FileSystem of its own, and at most one file open for writing. */
final class Session {
  private static final String ATTRIBUTE = "user.value";
  private static final byte[] NOTHING = {};

  private DistributedFileSystem fs;
  private FSDataOutputStream stream;

  static String className(Exception failure) {
    String name =
        failure instanceof RemoteException remote
            ? remote.getClassName()
            : failure.getClass().getName();
    return name.substring(name.lastIndexOf('.') + 1);
  }

  byte[] call(String[] words, byte[] data) throws IOException {
    Path path = words.length > 1 ? new Path(words[1]) : null;
    switch (words[0]) {
      case "connect" -> connect(path.toUri());
      case "mkdir" -> fs.mkdirs(path);
      case "rename" -> fs.rename(path, new Path(words[2]), Rename.NONE);
      case "delete" -> delete(path);
      case "set" -> fs.setXAttr(path, ATTRIBUTE, words[2].getBytes(UTF_8));
      case "create" -> stream = create(path, Long.parseLong(words[2]));
      case "append" -> stream = fs.append(path);
      case "write" -> stream.write(data);
      case "hsync" -> stream.hsync();
      case "close" -> stream.close();
      default -> {
        return query(words, path);
      }
    }
    return NOTHING;
  }

  private byte[] query(String[] words, Path path) throws IOException {
    return switch (words[0]) {
      case "stat" -> text(fs.getFileStatus(path).getBlockSize());
      case "get" -> fs.getXAttrs(path).getOrDefault(ATTRIBUTE, NOTHING);
      case "list" -> text(list(path));
      case "read" -> read(path);
      case "truncate" -> text(fs.truncate(path, Long.parseLong(words[2])));
      case "closed" -> text(fs.isFileClosed(path));
      case "recover" -> text(fs.recoverLease(path));
      default -> throw new AssertionError("there is no call named " + words[0]);
    };
  }

  private void connect(URI uri) throws IOException {
    fs = (DistributedFileSystem) FileSystem.newInstance(uri, new Configuration());
  }

  private FSDataOutputStream create(Path path, long blockSize) throws IOException {
    return fs.create(path, false, 4096, fs.getDefaultReplication(path), blockSize);
  }

  private void delete(Path path) throws IOException {
    if (!fs.delete(path, true)) {
      throw new FileNotFoundException(path.toString());
    }
  }

  private String list(Path directory) throws IOException {
    var entries = new StringJoiner(" ");
    for (FileStatus entry : fs.listStatus(directory)) {
      entries.add(entry.getPath().getName() + "=" + entry.getBlockSize());
    }
    return entries.toString();
  }

  private byte[] read(Path path) throws IOException {
    try (var input = fs.open(path)) {
      return input.readAllBytes();
    }
  }

  private static byte[] text(Object value) {
    return value.toString().getBytes(UTF_8);
  }
}
