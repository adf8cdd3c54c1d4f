import static org.junit.jupiter.api.Assertions.*;

import java.io.EOFException;
import java.io.FileNotFoundException;
import java.io.IOException;
import java.io.OutputStream;
import org.apache.hadoop.HadoopIllegalArgumentException;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FileAlreadyExistsException;
import org.apache.hadoop.fs.InvalidPathException;
import org.apache.hadoop.fs.ParentNotDirectoryException;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.fs.PathIsNotEmptyDirectoryException;
import org.apache.hadoop.fs.permission.FsPermission;
import org.apache.hadoop.hdfs.protocol.AlreadyBeingCreatedException;
import org.apache.hadoop.hdfs.protocol.FSLimitException.PathComponentTooLongException;
import org.junit.jupiter.api.Test;

/** Applications catch exceptions by class, so each refusal must have exactly Hadoop's. */
class Refusals extends ClientCheck {
  @Test
  void aMissingPath() throws IOException {
    Path missing = path("missing");
    assertRefused(FileNotFoundException.class, () -> fs.getFileStatus(missing));
    assertRefused(FileNotFoundException.class, () -> fs.open(missing));
    assertRefused(FileNotFoundException.class, () -> fs.append(missing));
    assertRefused(FileNotFoundException.class, () -> fs.listStatus(missing));
    assertRefused(FileNotFoundException.class, () -> fs.getContentSummary(missing));
    assertRefused(FileNotFoundException.class, () -> fs.setOwner(missing, "user", null));
    assertRefused(FileNotFoundException.class, () -> fs.setTimes(missing, 1, 1));
    assertRefused(
        FileNotFoundException.class, () -> fs.setPermission(missing, new FsPermission("644")));
    assertFalse(fs.delete(missing, true));
    assertFalse(fs.setReplication(missing, (short) 2));
  }

  @Test
  void aMissingParentThatMayNotBeMade() {
    Path orphan = path("missing/orphan");
    assertRefused(FileNotFoundException.class, () -> fs.mkdir(orphan, new FsPermission("755")));
    assertRefused(FileNotFoundException.class, () -> fs.createFile(orphan).build());
  }

  @Test
  void aNameThatIsTaken() throws IOException {
    Path file = file("file", 1);
    assertRefused(FileAlreadyExistsException.class, () -> fs.create(file, false));
    assertRefused(FileAlreadyExistsException.class, () -> fs.mkdirs(file));
    assertRefused(FileAlreadyExistsException.class, () -> fs.create(folder, true));
    assertEquals(1, length(file));
  }

  @Test
  void aFileInPlaceOfADirectory() throws IOException {
    Path below = new Path(file("file", 0), "below");
    assertRefused(ParentNotDirectoryException.class, () -> fs.mkdirs(below));
    assertRefused(ParentNotDirectoryException.class, () -> fs.create(below));
    assertFalse(fs.exists(below));
  }

  @Test
  void aDirectoryInPlaceOfAFile() throws IOException {
    assertRefused(FileNotFoundException.class, () -> fs.open(folder));
    assertFalse(fs.setReplication(folder, (short) 2));
  }

  @Test
  void aDirectoryThatIsNotEmpty() throws IOException {
    Path kept = file("kept", 0);
    assertRefused(PathIsNotEmptyDirectoryException.class, () -> fs.delete(folder, false));
    assertTrue(fs.exists(kept));
  }

  @Test
  void anErasureCodingPolicyOtherThanReplication() throws IOException {
    fs.setErasureCodingPolicy(folder, "replication");
    assertThrows(IOException.class, () -> fs.setErasureCodingPolicy(folder, "no-such-policy"));
    assertRefused(
        FileNotFoundException.class, () -> fs.setErasureCodingPolicy(path("no"), "replication"));
  }

  @Test
  void aSecondWriter() throws IOException {
    try (OutputStream first = fs.create(path("file"));
        var second = connect(new Configuration())) {
      assertRefused(AlreadyBeingCreatedException.class, () -> second.append(path("file")));
      first.write(1);
    }
    assertEquals(1, length(path("file")));
  }

  @Test
  void aWriterWhoseFileWasDeleted() throws IOException {
    OutputStream out = fs.create(path("file"));
    fs.delete(path("file"), false);
    assertRefused(FileNotFoundException.class, out::close);
    assertFalse(fs.exists(path("file")));
  }

  @Test
  void aBadName() {
    var namenode = fs.getClient().getNamenode();
    for (String name : new String[] {"relative", folder + "/../up", folder + "/a:b"}) {
      assertRefused(
          InvalidPathException.class, () -> namenode.mkdirs(name, new FsPermission("755"), true));
    }
    assertRefused(PathComponentTooLongException.class, () -> fs.mkdirs(path("n".repeat(256))));
    assertDoesNotThrow(() -> fs.mkdirs(path("n".repeat(255))));
  }

  @Test
  void aReplicationOutOfRange() throws IOException {
    Path file = file("file", 0);
    assertRefused(IOException.class, () -> fs.setReplication(file, (short) 0));
    assertRefused(IOException.class, () -> fs.create(path("other"), (short) 513));
  }

  @Test
  void aPositionPastTheEnd() throws IOException {
    Path file = file("file", 10);
    assertRefused(HadoopIllegalArgumentException.class, () -> fs.truncate(file, 11));
    try (var in = fs.open(file)) {
      assertRefused(EOFException.class, () -> in.seek(11));
    }
  }
}
