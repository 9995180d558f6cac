import java.io.OutputStream;
import java.net.InetSocketAddress;
import java.util.Map;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.RawLocalFileSystem;
import org.apache.iceberg.jdbc.JdbcCatalog;
import org.apache.iceberg.rest.RESTCatalogAdapter;
import org.apache.iceberg.rest.RESTCatalogServlet;
import org.eclipse.jetty.servlet.ServletContextHandler;
import org.eclipse.jetty.servlet.ServletHolder;

/** An Iceberg REST catalog on loopback, with its state in the given folder. It prints its URL, and ends with its input. */
public class Server {
  public static void main(String[] args) throws Exception {
    Configuration hadoop = new Configuration();
    hadoop.set("fs.file.impl", RawLocalFileSystem.class.getName()); // which writes no checksum files
    JdbcCatalog catalog = new JdbcCatalog();
    catalog.setConf(hadoop);
    catalog.initialize(
        "tests",
        Map.of(
            "uri", "jdbc:sqlite:" + args[0] + "/catalog.db",
            "clients", "1",
            "jdbc.strict-mode", "true",
            "jdbc.schema-version", "V1", // which has views, as Trino looks for one first
            "warehouse", "file://" + args[0],
            "io-impl", "org.apache.iceberg.io.ResolvingFileIO",
            "s3.endpoint", System.getenv("AWS_ENDPOINT_URL"),
            "s3.path-style-access", "true"));

    ServletContextHandler context = new ServletContextHandler();
    context.addServlet(new ServletHolder(new RESTCatalogServlet(new RESTCatalogAdapter(catalog))), "/*");
    var server = new org.eclipse.jetty.server.Server(new InetSocketAddress("127.0.0.1", 0));
    server.setHandler(context);
    server.start();
    System.out.println("http://127.0.0.1:" + server.getURI().getPort());
    System.in.transferTo(OutputStream.nullOutputStream());
    System.exit(0);
  }
}
