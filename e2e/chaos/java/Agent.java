import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.BufferedInputStream;
import java.io.BufferedOutputStream;
import java.io.DataInputStream;
import java.io.DataOutputStream;
import java.io.EOFException;
import java.io.IOException;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.Socket;

/**
 * Lends the stock client to the suite. Each connection gets a thread and a {@link Session}.
 *
 * <p>A request is two frames, the words of a call and its data. A reply is two frames, "ok" and the
 * result or an exception's class and message. Arguments: the address and port to listen on.
 */
final class Agent {
  public static void main(String[] arguments) throws IOException {
    InetAddress address = InetAddress.getByName(arguments[0]);
    try (var listener = new ServerSocket(Integer.parseInt(arguments[1]), 50, address)) {
      while (true) {
        Socket connection = listener.accept();
        new Thread(() -> serve(connection)).start();
      }
    }
  }

  private static void serve(Socket connection) {
    try (connection) {
      connection.setTcpNoDelay(true);
      var requests = new DataInputStream(new BufferedInputStream(connection.getInputStream()));
      var replies = new DataOutputStream(new BufferedOutputStream(connection.getOutputStream()));
      var session = new Session();
      while (true) {
        String call = new String(receive(requests), UTF_8);
        byte[] data = receive(requests);
        String status = "ok";
        try {
          data = session.call(call.split(" "), data);
        } catch (IOException | RuntimeException failure) {
          status = Session.className(failure);
          data = String.valueOf(failure.getMessage()).getBytes(UTF_8);
        }
        send(replies, status.getBytes(UTF_8));
        send(replies, data);
        replies.flush();
      }
    } catch (EOFException finished) {
      // The suite is done with this session.
    } catch (IOException failure) {
      System.err.println("lost the suite: " + failure);
    }
  }

  private static byte[] receive(DataInputStream from) throws IOException {
    byte[] frame = new byte[from.readInt()];
    from.readFully(frame);
    return frame;
  }

  private static void send(DataOutputStream to, byte[] frame) throws IOException {
    to.writeInt(frame.length);
    to.write(frame);
  }
}
