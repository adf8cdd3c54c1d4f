import java.io.IOException;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.mapred.LocalClientProtocolProvider;
import org.apache.hadoop.mapreduce.MRJobConfig;
import org.apache.hadoop.mapreduce.protocol.ClientProtocol;

/**
 * Hadoop's local job runner, which cuts the same splits as a cluster. The stock one overrides the
 * number of maps. The file under META-INF makes Hadoop find this one first.
 */
public final class LocalRunner extends LocalClientProtocolProvider {
  @Override
  public ClientProtocol create(Configuration conf) throws IOException {
    String maps = conf.get(MRJobConfig.NUM_MAPS);
    ClientProtocol runner = super.create(conf);
    conf.set(MRJobConfig.NUM_MAPS, maps);
    return runner;
  }
}
