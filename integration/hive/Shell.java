import com.google.gson.Gson;
import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.io.PrintStream;
import java.io.PrintWriter;
import java.io.StringWriter;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import org.apache.hadoop.hive.conf.HiveConf;
import org.apache.hadoop.hive.ql.DriverFactory;
import org.apache.hadoop.hive.ql.IDriver;
import org.apache.hadoop.hive.ql.session.SessionState;

/**
 * One session of Hive. Each line of input is a request in JSON, and gets a line with its rows or its error.
 */
public class Shell {
  record Reply(List<String> rows, String error) {}

  static class Request {
    String sql;
    Map<String, String> settings;
  }

  public static void main(String[] args) throws Exception {
    PrintStream replies = new PrintStream(System.out, true, StandardCharsets.UTF_8);
    System.setOut(System.err);
    HiveConf conf = new HiveConf();
    SessionState.start(conf);
    Gson json = new Gson();
    BufferedReader requests = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
    for (String line = requests.readLine(); line != null; line = requests.readLine()) {
      replies.println(json.toJson(run(conf, json.fromJson(line, Request.class))));
    }
    System.exit(0);
  }

  /** The request's settings last for its statement only. */
  static Reply run(HiveConf session, Request request) {
    HiveConf conf = new HiveConf(session);
    request.settings.forEach(conf::set);
    SessionState.get().setConf(conf);
    try (IDriver driver = DriverFactory.newDriver(conf)) {
      driver.run(request.sql);
      List<String> rows = new ArrayList<>();
      for (List<String> some = new ArrayList<>(); driver.getResults(some); some.clear()) {
        rows.addAll(some);
      }
      return new Reply(rows, null);
    } catch (Exception | LinkageError e) {
      StringWriter trace = new StringWriter();
      e.printStackTrace(new PrintWriter(trace));
      return new Reply(null, trace.toString());
    }
  }
}
