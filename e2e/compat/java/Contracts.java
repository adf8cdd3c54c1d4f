import java.io.IOException;
import java.security.PrivilegedExceptionAction;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FSMainOperationsBaseTest;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.FileSystemContractBaseTest;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.fs.contract.*;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.TestInfo;
import org.junit.jupiter.params.ParameterizedClass;
import org.junit.jupiter.params.provider.MethodSource;

/**
 * Apache's suites, aimed at a running cluster. Apache's own HDFS subclasses start a cluster inside
 * the test, and would pass without ever touching ours.
 */
final class Contracts {
  private Contracts() {}

  static class Append extends AbstractContractAppendTest {
    @Override
    protected AbstractFSContract createContract(Configuration conf) {
      return new HdfsContract(conf);
    }
  }

  static class BulkDelete extends AbstractContractBulkDeleteTest {
    @Override
    protected AbstractFSContract createContract(Configuration conf) {
      return new HdfsContract(conf);
    }
  }

  static class Concat extends AbstractContractConcatTest {
    @Override
    protected AbstractFSContract createContract(Configuration conf) {
      return new HdfsContract(conf);
    }
  }

  static class ContentSummary extends AbstractContractContentSummaryTest {
    @Override
    protected AbstractFSContract createContract(Configuration conf) {
      return new HdfsContract(conf);
    }
  }

  static class Create extends AbstractContractCreateTest {
    @Override
    protected AbstractFSContract createContract(Configuration conf) {
      return new HdfsContract(conf);
    }
  }

  static class Delete extends AbstractContractDeleteTest {
    @Override
    protected AbstractFSContract createContract(Configuration conf) {
      return new HdfsContract(conf);
    }
  }

  static class GetFileStatus extends AbstractContractGetFileStatusTest {
    @Override
    protected AbstractFSContract createContract(Configuration conf) {
      return new HdfsContract(conf);
    }
  }

  static class LeaseRecovery extends AbstractContractLeaseRecoveryTest {
    @Override
    protected AbstractFSContract createContract(Configuration conf) {
      return new HdfsContract(conf);
    }
  }

  static class Mkdir extends AbstractContractMkdirTest {
    @Override
    protected AbstractFSContract createContract(Configuration conf) {
      return new HdfsContract(conf);
    }
  }

  static class MultipartUploader extends AbstractContractMultipartUploaderTest {
    @Override
    protected AbstractFSContract createContract(Configuration conf) {
      return new HdfsContract(conf);
    }

    @Override
    protected int partSizeInBytes() {
      return 1024;
    }

    @Override
    protected boolean finalizeConsumesUploadIdImmediately() {
      return true;
    }

    @Override
    protected boolean supportsConcurrentUploadsToSamePath() {
      return true;
    }
  }

  static class Open extends AbstractContractOpenTest {
    @Override
    protected AbstractFSContract createContract(Configuration conf) {
      return new HdfsContract(conf);
    }
  }

  static class PathHandle extends AbstractContractPathHandleTest {
    @Override
    protected AbstractFSContract createContract(Configuration conf) {
      return new HdfsContract(conf);
    }
  }

  static class Rename extends AbstractContractRenameTest {
    @Override
    protected AbstractFSContract createContract(Configuration conf) {
      return new HdfsContract(conf);
    }
  }

  static class RootDirectory extends AbstractContractRootDirectoryTest {
    @Override
    protected AbstractFSContract createContract(Configuration conf) {
      return new HdfsContract(conf);
    }
  }

  static class SafeMode extends AbstractContractSafeModeTest {
    @Override
    protected AbstractFSContract createContract(Configuration conf) {
      return new HdfsContract(conf);
    }
  }

  static class Seek extends AbstractContractSeekTest {
    @Override
    protected AbstractFSContract createContract(Configuration conf) {
      return new HdfsContract(conf);
    }
  }

  static class SetTimes extends AbstractContractSetTimesTest {
    @Override
    protected AbstractFSContract createContract(Configuration conf) {
      return new HdfsContract(conf);
    }
  }

  static class Unbuffer extends AbstractContractUnbufferTest {
    @Override
    protected AbstractFSContract createContract(Configuration conf) {
      return new HdfsContract(conf);
    }
  }

  @ParameterizedClass
  @MethodSource("params")
  static class VectoredRead extends AbstractContractVectoredReadTest {
    VectoredRead(String bufferType) {
      super(bufferType);
    }

    @Override
    protected AbstractFSContract createContract(Configuration conf) {
      return new HdfsContract(conf);
    }
  }

  static class FileSystemContract extends FileSystemContractBaseTest {
    @BeforeEach
    void connect() throws IOException {
      Configuration conf = new Configuration();
      conf.set("fs.permissions.umask-mode", TEST_UMASK);
      fs = FileSystem.newInstance(HdfsContract.TARGET, conf);
    }

    @Override
    protected String getDefaultWorkingDirectory() {
      return fs.getHomeDirectory().toUri().getPath();
    }
  }

  static class MainOperations extends FSMainOperationsBaseTest {
    private static final String FOLDER = "/main-operations";
    private static final String USER = "compat-user";

    MainOperations() {
      super(FOLDER);
    }

    @Override
    protected FileSystem createFileSystem() throws IOException {
      return FileSystem.newInstance(HdfsContract.TARGET, new Configuration());
    }

    /** Two cases expect a refusal, which the superuser never gets. */
    @BeforeEach
    void dropPrivilegesIfNeeded(TestInfo test) throws Exception {
      if (test.getDisplayName().contains("UnreadableDir")) {
        fSys.delete(new Path(FOLDER), true);
        fSys.mkdirs(new Path(FOLDER));
        fSys.setOwner(new Path(FOLDER), USER, null);
        PrivilegedExceptionAction<FileSystem> connect = this::createFileSystem;
        fSys = Users.named(USER).doAs(connect);
      }
    }
  }
}
