import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.HexFormat;
import java.util.List;
import java.util.Random;
import java.util.TreeMap;
import java.util.concurrent.Callable;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.zip.CRC32;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FileStatus;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.fs.permission.AclEntry;
import org.apache.hadoop.fs.permission.FsPermission;

/**
 * Through the stock client: "make ROOT FILES BYTES" writes a tree with every kind of attribute, and
 * "describe ROOT" prints a line for each path, with a CRC of the bytes that it reads from each file.
 */
record Tree(FileSystem fs, Path root, ExecutorService pool) {
  private static final int THREADS = 24;
  private static final int FILES_PER_FOLDER = 100;
  private static final int FOLDERS_PER_GROUP = 30;
  /** These hold four fifths of the bytes. */
  private static final int LARGE_FILES = 8;

  /** HDFS lists the last of these first, and S3 last. */
  private static final String[] NAMES = {"part-%d", "with space %d", "100%%25+%d", "数据-données-%d"};

  private static final short[] MODES = {0644, 0600, 0640, 0444, 0755};
  private static final byte[] NOISE = new byte[1 << 16];

  public static void main(String[] arguments) throws Exception {
    new Random(1).nextBytes(NOISE);
    Path root = new Path(arguments[1]);
    ExecutorService pool = Executors.newFixedThreadPool(THREADS);
    try {
      Tree tree = new Tree(root.getFileSystem(new Configuration()), root, pool);
      if (arguments[0].equals("make")) {
        tree.make(Integer.parseInt(arguments[2]), Long.parseLong(arguments[3]));
      } else {
        tree.describe();
      }
    } finally {
      pool.shutdownNow();
    }
  }

  private interface Step {
    void take(int number) throws IOException;
  }

  private void forEach(int count, Step step) throws Exception {
    List<Callable<Void>> calls = new ArrayList<>();
    for (int index = 0; index < count; index++) {
      int number = index;
      calls.add(
          () -> {
            step.take(number);
            return null;
          });
    }
    for (Future<Void> done : pool.invokeAll(calls)) {
      done.get();
    }
  }

  private Path folder(int number) {
    return new Path(root, "group-" + number / FOLDERS_PER_GROUP + "/folder-" + number);
  }

  private void make(int files, long bytes) throws Exception {
    long largeBytes = bytes / 5 * 4 / LARGE_FILES;
    long smallBytes = bytes / 5 / (files - LARGE_FILES);
    forEach(
        files,
        number -> {
          boolean isLarge = number % (files / LARGE_FILES) == 0 && number / (files / LARGE_FILES) < LARGE_FILES;
          // From empty to twice the mean.
          write(number, isLarge ? largeBytes : smallBytes * (number % 21) / 10);
        });
    int folders = (files + FILES_PER_FOLDER - 1) / FILES_PER_FOLDER;
    // The last one stays empty.
    fs.mkdirs(folder(folders));
    forEach(folders + 1, number -> decorateFolder(folder(number), number));
    forEach(
        folders / FOLDERS_PER_GROUP + 1,
        number -> decorateFolder(folder(number * FOLDERS_PER_GROUP).getParent(), number + 1));
    decorateFolder(root, 0);
  }

  private void write(int number, long bytes) throws IOException {
    Path path = new Path(folder(number / FILES_PER_FOLDER), NAMES[number % NAMES.length].formatted(number));
    FsPermission mode = new FsPermission(MODES[number % MODES.length]);
    long blockBytes = number == 0 ? 2 << 20 : 128 << 20;
    // One replica, since the source's copies play no part.
    try (OutputStream file = fs.create(path, mode, false, NOISE.length, (short) 1, blockBytes, null)) {
      ByteBuffer chunk = ByteBuffer.allocate((int) Math.min(NOISE.length, bytes + 16));
      chunk.put(NOISE, 0, chunk.capacity());
      for (long offset = 0; offset < bytes; offset += chunk.capacity()) {
        chunk.putLong(0, number).putLong(8, offset);
        file.write(chunk.array(), 0, (int) Math.min(chunk.capacity(), bytes - offset));
      }
    }
    decorate(path, number, number % 10 == 3 ? "user:auditor:r--,group:ops:rw-" : null, number % 10 == 4);
  }

  private void decorateFolder(Path path, int number) throws IOException {
    fs.setPermission(path, new FsPermission((short) (number % 3 == 1 ? 01777 : 0750)));
    decorate(path, number, number % 2 == 0 ? "user:auditor:r-x,default:group:ops:rwx" : null, true);
  }

  private void decorate(Path path, int number, String acl, boolean hasAttributes) throws IOException {
    if (acl != null) {
      fs.modifyAclEntries(path, AclEntry.parseAclSpec(acl, true));
    }
    if (hasAttributes) {
      fs.setXAttr(path, "user.origin", ByteBuffer.allocate(4).putInt(number).array());
      fs.setXAttr(path, "trusted.empty", new byte[0]);
    }
    fs.setOwner(path, "user" + number % 7, "group" + number % 3);
    fs.setTimes(path, 1_500_000_000_000L + 1001L * number, 1_600_000_000_000L + number);
  }

  private void describe() throws Exception {
    List<FileStatus> all = new ArrayList<>(List.of(fs.getFileStatus(root)));
    for (int index = 0; index < all.size(); index++) {
      if (all.get(index).isDirectory()) {
        all.addAll(List.of(fs.listStatus(all.get(index).getPath())));
      }
    }
    forEach(all.size(), index -> System.out.println(line(all.get(index))));
  }

  /** The path, the contents and the attributes, with tabs between. */
  private String line(FileStatus status) throws IOException {
    Path path = status.getPath();
    var attributes = new TreeMap<String, String>();
    fs.getXAttrs(path)
        .forEach((name, value) -> attributes.put(name, value == null ? "" : HexFormat.of().formatHex(value)));
    return String.join(
        "\t",
        "." + path.toUri().getPath().substring(root.toUri().getPath().length()),
        status.isDirectory() ? "folder" : status.getLen() + " " + crc(status),
        status.getOwner() + ":" + status.getGroup() + " " + status.getPermission(),
        status.getModificationTime() + " " + (status.isDirectory() ? 0 : status.getAccessTime()),
        Long.toString(status.getBlockSize()),
        status.hasAcl() ? fs.getAclStatus(path).getEntries().toString() : "",
        attributes.toString());
  }

  private long crc(FileStatus status) throws IOException {
    CRC32 crc = new CRC32();
    byte[] buffer = new byte[(int) Math.min(NOISE.length, status.getLen() + 1)];
    try (InputStream file = fs.open(status.getPath())) {
      for (int count; (count = file.read(buffer)) >= 0; ) {
        crc.update(buffer, 0, count);
      }
    }
    return crc.getValue();
  }
}
