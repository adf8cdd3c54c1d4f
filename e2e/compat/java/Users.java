import java.io.File;
import java.io.IOException;
import java.nio.file.Files;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.security.Credentials;
import org.apache.hadoop.security.UserGroupInformation;

/** Users other than the cluster's owner. */
final class Users {
  private Users() {}

  /** With a token of their own if the property `howdah` names the program that issues it. */
  static UserGroupInformation named(String name) throws IOException, InterruptedException {
    UserGroupInformation user = UserGroupInformation.createRemoteUser(name);
    String howdah = System.getProperty("howdah");
    if (howdah == null) {
      return user;
    }
    File file = Files.createTempFile("howdah", ".token").toFile();
    try {
      Process issue =
          new ProcessBuilder(howdah, "token", "issue", "--user", name, "--output", file.getPath())
              .redirectErrorStream(true)
              .start();
      String printed = new String(issue.getInputStream().readAllBytes());
      if (issue.waitFor() != 0) {
        throw new IOException("no token for " + name + ": " + printed);
      }
      user.addCredentials(Credentials.readTokenStorageFile(file, new Configuration(false)));
      return user;
    } finally {
      Files.delete(file.toPath());
    }
  }
}
