import java.io.File;
import java.io.InputStream;
import java.io.OutputStream;
import java.nio.file.Files;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FileStatus;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.util.VersionInfo;

/** The exercise of exercise.py. Arguments: the Hadoop version to expect, REMOTE, LOCAL. */
final class Exercise {
  public static void main(String[] arguments) throws Exception {
    if (!VersionInfo.getVersion().equals(arguments[0])) {
      throw new IllegalStateException("the class path has Hadoop " + VersionInfo.getVersion());
    }
    Path remote = new Path(arguments[1]);
    java.nio.file.Path local = new File(arguments[2]).toPath();
    try (FileSystem fs = remote.getFileSystem(new Configuration())) {
      try (OutputStream out = fs.create(new Path(remote, "written"))) {
        Files.copy(local.resolve("first"), out);
      }
      try (OutputStream out = fs.append(new Path(remote, "written"))) {
        Files.copy(local.resolve("second"), out);
      }
      for (FileStatus status : fs.listStatus(remote)) {
        String name = status.getPath().getName();
        System.out.println(status.getLen() + " " + name);
        try (InputStream in = fs.open(status.getPath())) {
          Files.copy(in, local.resolve("fetched").resolve(name));
        }
      }
    }
  }
}
