import java.io.IOException;

/** A thread that repeats one kind of work, and keeps the longest time between two finished calls. */
abstract class Activity extends Thread {
  private static final long PATIENCE_MILLIS = 240_000;

  private final int pauseMillis;
  private volatile boolean ending;
  private long lastProgressNanos;
  private long longestGapNanos;
  private int errors;
  private long stepsBegun;
  /** The number of the last step that ended clear of the faulty DataNode. */
  private long lastClearStep;

  Activity(String name, int pauseMillis) {
    super(name);
    this.pauseMillis = pauseMillis;
    setDaemon(true);
  }

  /** Calls {@link #progress} after each call but the last. */
  abstract void step() throws IOException;

  /** Whether this still depends on the DataNode that it was aimed at. */
  boolean usesVictim() {
    return false;
  }

  void release() throws IOException {}

  static void expect(boolean holds, String problem) throws IOException {
    if (!holds) {
      throw new IOException(problem);
    }
  }

  final synchronized void progress() {
    long now = System.nanoTime();
    longestGapNanos = Math.max(longestGapNanos, now - lastProgressNanos);
    lastProgressNanos = now;
  }

  @Override
  public final void run() {
    synchronized (this) {
      lastProgressNanos = System.nanoTime();
    }
    try {
      while (!ending) {
        attemptStep();
        Thread.sleep(pauseMillis);
      }
    } catch (InterruptedException interrupted) {
      throw new IllegalStateException(interrupted);
    }
  }

  private void attemptStep() {
    long number;
    synchronized (this) {
      number = ++stepsBegun;
    }
    boolean clear = true;
    try {
      step();
      clear = !usesVictim();
    } catch (IOException | RuntimeException error) {
      count(error);
    }
    synchronized (this) {
      progress();
      lastClearStep = clear ? number : lastClearStep;
      notifyAll();
    }
  }

  private synchronized void count(Exception error) {
    errors++;
    System.err.println("CLIENT ERROR in " + getName() + ": " + error);
    error.printStackTrace();
  }

  /** Waits for the end of a step that begins after this call and is clear of the victim. */
  final synchronized void awaitRecovery() throws InterruptedException, IOException {
    long earlier = stepsBegun;
    long deadline = System.nanoTime() / 1_000_000 + PATIENCE_MILLIS;
    while (lastClearStep <= earlier) {
      long left = deadline - System.nanoTime() / 1_000_000;
      expect(left > 0, getName() + " never recovered");
      wait(left);
    }
  }

  /** Gives "name:seconds:errors" for the time since the last report. */
  final synchronized String report() {
    String report = getName() + ":" + longestGapNanos / 1e9 + ":" + errors;
    longestGapNanos = 0;
    errors = 0;
    return report;
  }

  final void end() throws InterruptedException {
    ending = true;
    join();
    try {
      release();
    } catch (IOException error) {
      count(error);
    }
  }
}
