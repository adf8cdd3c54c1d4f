import java.io.IOException;
import java.io.OutputStream;
import java.net.URI;
import java.security.PrivilegedExceptionAction;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.security.UserGroupInformation;
import org.apache.hadoop.security.token.Token;

/** What a service such as Hive does. It is logged in as hive, who may act as bob. Argument: a URL. */
final class Proxy {
  private static final Configuration CONF = new Configuration();
  private static URI cluster;

  public static void main(String[] arguments) throws Exception {
    cluster = URI.create(arguments[0]);
    UserGroupInformation hive = UserGroupInformation.getLoginUser();
    UserGroupInformation bob = UserGroupInformation.createProxyUser("bob", hive);
    expectToWriteAs(bob, "bob");
    expectRefusal(UserGroupInformation.createProxyUser("ada", hive), "not allowed to impersonate");

    Token<?> token = as(bob, fs -> fs.getDelegationToken("hive"));
    UserGroupInformation task = UserGroupInformation.createRemoteUser("task");
    task.addToken(token);
    expectToWriteAs(task, "bob");
    if (token.renew(CONF) <= System.currentTimeMillis()) {
      throw new AssertionError("the renewed token has expired");
    }
    token.cancel(CONF);
    expectRefusal(task, "InvalidToken");
  }

  private interface Work<T> {
    T on(FileSystem fs) throws IOException;
  }

  private static <T> T as(UserGroupInformation user, Work<T> work) throws Exception {
    return user.doAs((PrivilegedExceptionAction<T>) () -> work.on(FileSystem.get(cluster, CONF)));
  }

  private static void expectToWriteAs(UserGroupInformation user, String expected) throws Exception {
    Path path = new Path("/tmp/" + cluster.getScheme() + "-" + user.getShortUserName());
    String owner =
        as(
            user,
            fs -> {
              try (OutputStream out = fs.create(path)) {
                out.write(1);
              }
              return fs.getFileStatus(path).getOwner();
            });
    if (!owner.equals(expected)) {
      throw new AssertionError(user + " acted as " + owner);
    }
  }

  /** Asks more than once, since a daemon remembers for some seconds that a token was good. */
  private static void expectRefusal(UserGroupInformation user, String words) throws Exception {
    for (int attempt = 0; attempt < 300; attempt++) {
      try {
        as(user, fs -> fs.listStatus(new Path("/tmp")));
      } catch (IOException refusal) {
        if (refusal.toString().contains(words)) {
          return;
        }
        throw refusal;
      }
      Thread.sleep(100);
    }
    throw new AssertionError(user + " was let in");
  }
}
