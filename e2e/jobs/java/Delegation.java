import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.io.File;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.security.PrivilegedExceptionAction;
import org.apache.hadoop.io.Text;
import org.apache.hadoop.security.AccessControlException;
import org.apache.hadoop.security.Credentials;
import org.apache.hadoop.security.UserGroupInformation;
import org.apache.hadoop.security.token.SecretManager.InvalidToken;
import org.apache.hadoop.security.token.Token;
import org.apache.hadoop.yarn.api.records.QueueACL;
import org.apache.hadoop.yarn.client.ClientRMProxy;
import org.apache.hadoop.yarn.client.api.YarnClient;
import org.apache.hadoop.yarn.conf.YarnConfiguration;
import org.apache.hadoop.yarn.exceptions.YarnException;
import org.apache.hadoop.yarn.security.client.RMDelegationTokenIdentifier;
import org.apache.hadoop.yarn.util.ConverterUtils;

/**
 * The life of a ResourceManager's token, run by an administrator: `issue FILE`, then `use FILE`.
 * Unless the cluster is `simple`, the token files of `guest` and `renewer` follow that.
 */
public final class Delegation {
  private static final YarnConfiguration CONF = new YarnConfiguration();
  private static final String RENEWER = "renewer";

  private interface Question<T> {
    T ask(YarnClient client) throws IOException, YarnException;
  }

  private Delegation() {}

  public static void main(String[] args) throws Exception {
    Path file = Path.of(args[1]);
    if (args[0].equals("issue")) {
      Files.writeString(file, issue().encodeToUrlString());
    } else {
      Token<RMDelegationTokenIdentifier> token = new Token<>();
      token.decodeFromUrlString(Files.readString(file));
      use(token, user("guest", args, 2), user(RENEWER, args, 3), args.length == 2);
    }
  }

  private static Token<RMDelegationTokenIdentifier> issue() throws Exception {
    UserGroupInformation owner = UserGroupInformation.getCurrentUser();
    Token<RMDelegationTokenIdentifier> token =
        ConverterUtils.convertFromYarn(
            ask(owner, client -> client.getRMDelegationToken(new Text(RENEWER))),
            ClientRMProxy.getRMDelegationTokenService(CONF));
    return token;
  }

  private static void use(
      Token<RMDelegationTokenIdentifier> token,
      UserGroupInformation guest,
      UserGroupInformation renewer,
      boolean isSimple)
      throws Exception {
    assertFalse(isAdministrator(guest));
    assertTrue(isAdministrator(holderOf(token)), "the holder does not act as the token's owner");
    if (isSimple) {
      String owner = UserGroupInformation.getCurrentUser().getUserName();
      assertEquals(owner, token.decodeIdentifier().getOwner().toString());
      assertThrows(
          AccessControlException.class,
          () -> ask(holderOf(token), client -> client.getRMDelegationToken(new Text(RENEWER))));
    }

    Token<RMDelegationTokenIdentifier> mistyped = new Token<>(token);
    mistyped.setPassword(new byte[token.getPassword().length]);
    assertThrows(IOException.class, () -> isAdministrator(holderOf(mistyped)));

    assertThrows(AccessControlException.class, () -> as(guest, () -> token.renew(CONF)));
    long millisLeft = as(renewer, () -> token.renew(CONF)) - System.currentTimeMillis();
    assertEquals(24, Math.round(millisLeft / 3_600_000.0));

    as(
        renewer,
        () -> {
          token.cancel(CONF);
          return null;
        });
    // The ResourceManager remembers the NameNode's verdict for a few seconds.
    assertThrows(
        InvalidToken.class,
        () -> {
          for (int tries = isSimple ? 1 : 120; tries > 0; tries--) {
            isAdministrator(holderOf(token));
            Thread.sleep(500);
          }
        });
    assertThrows(InvalidToken.class, () -> as(renewer, () -> token.renew(CONF)));
  }

  private static boolean isAdministrator(UserGroupInformation user) throws Exception {
    return ask(user, YarnClient::getQueueAclsInfo)
        .get(0)
        .getUserAcls()
        .contains(QueueACL.ADMINISTER_QUEUE);
  }

  private static UserGroupInformation user(String name, String[] args, int tokenFile)
      throws IOException {
    UserGroupInformation user = UserGroupInformation.createRemoteUser(name);
    if (tokenFile < args.length) {
      user.addCredentials(Credentials.readTokenStorageFile(new File(args[tokenFile]), CONF));
    }
    return user;
  }

  private static UserGroupInformation holderOf(Token<RMDelegationTokenIdentifier> token) {
    UserGroupInformation guest = UserGroupInformation.createRemoteUser("guest");
    guest.addToken(token);
    return guest;
  }

  private static <T> T as(UserGroupInformation user, PrivilegedExceptionAction<T> action)
      throws Exception {
    return user.doAs(action);
  }

  private static <T> T ask(UserGroupInformation user, Question<T> question) throws Exception {
    return as(
        user,
        () -> {
          try (YarnClient client = YarnClient.createYarnClient()) {
            client.init(CONF);
            client.start();
            return question.ask(client);
          }
        });
  }
}
