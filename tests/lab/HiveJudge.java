import java.util.*;
import javax.security.sasl.Sasl;
import org.apache.hive.service.cli.*;
import org.apache.hive.service.cli.thrift.ThriftCLIServiceClient;
import org.apache.hive.service.rpc.thrift.TCLIService;
import org.apache.thrift.protocol.TBinaryProtocol;
import org.apache.thrift.transport.*;

/** usage: PORT STATEMENT... Runs them by Hive's own client, with Kerberos, and prints the rows of each. */
public class HiveJudge {
  static TTransport connect(int port) throws Exception {
    TTransport socket = System.getProperty("javax.net.ssl.trustStore") == null
        ? new TSocket("localhost", port) : TSSLTransportFactory.getClientSocket("localhost", port);
    Map<String, String> wishes = new HashMap<>();
    wishes.put(Sasl.QOP, "auth-conf,auth-int,auth");
    wishes.put(Sasl.SERVER_AUTH, "true");
    TTransport transport = new TSaslClientTransport("GSSAPI", null, "hive", "localhost", wishes, null, socket);
    transport.open();
    return transport;
  }

  public static void main(String[] args) throws Exception {
    TTransport transport = connect(Integer.parseInt(args[0]));
    ICLIService hive = new ThriftCLIServiceClient(
        new TCLIService.Client(new TBinaryProtocol(transport)), new org.apache.hadoop.conf.Configuration(false));
    SessionHandle session = hive.openSession("", "", new HashMap<>());
    for (String statement : Arrays.copyOfRange(args, 1, args.length)) {
      OperationHandle operation = hive.executeStatement(session, statement, new HashMap<>());
      if (operation.hasResultSet()) {
        for (Object[] row : hive.fetchResults(operation, FetchOrientation.FETCH_NEXT, 1000, FetchType.QUERY_OUTPUT)) {
          System.out.println(Arrays.toString(row));
        }
      }
      hive.closeOperation(operation);
    }
    hive.closeSession(session);
  }
}
