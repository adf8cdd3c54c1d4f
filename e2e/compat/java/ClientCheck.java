import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;

import java.io.IOException;
import java.io.OutputStream;
import java.security.PrivilegedExceptionAction;
import java.util.UUID;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.hdfs.DistributedFileSystem;
import org.apache.hadoop.ipc.RemoteException;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.function.Executable;

/** The base of our own checks: the superuser's stock client, and an empty folder for each case. */
abstract class ClientCheck {
  DistributedFileSystem fs;
  final Path folder = new Path("/check-" + UUID.randomUUID());

  /** The cast refuses the local file system, which a missing configuration would give. */
  static DistributedFileSystem connect(Configuration conf) throws IOException {
    return (DistributedFileSystem) FileSystem.newInstance(conf);
  }

  static DistributedFileSystem connectAs(String user) throws Exception {
    PrivilegedExceptionAction<DistributedFileSystem> connect = () -> connect(new Configuration());
    return Users.named(user).doAs(connect);
  }

  @BeforeEach
  void makeFolder() throws IOException {
    fs = connect(new Configuration());
    fs.mkdirs(folder);
  }

  @AfterEach
  void deleteFolder() throws IOException {
    fs.delete(folder, true);
    fs.close();
  }

  Path path(String name) {
    return new Path(folder, name);
  }

  Path directory(String name) throws IOException {
    fs.mkdirs(path(name));
    return path(name);
  }

  Path file(String name, int length) throws IOException {
    try (OutputStream out = fs.create(path(name))) {
      out.write(new byte[length]);
    }
    return path(name);
  }

  long length(Path file) throws IOException {
    return fs.getFileStatus(file).getLen();
  }

  /** Expects exactly this class, whether or not the client unwraps it. */
  static Exception assertRefused(Class<? extends Exception> expected, Executable call) {
    Exception thrown = assertThrows(Exception.class, call);
    String actual =
        thrown instanceof RemoteException remote
            ? remote.getClassName()
            : thrown.getClass().getName();
    assertEquals(expected.getName(), actual, thrown::getMessage);
    return thrown;
  }
}
