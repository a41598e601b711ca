import com.sun.net.httpserver.HttpExchange;
import com.sun.net.httpserver.HttpServer;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.nio.charset.StandardCharsets;
import java.sql.DriverManager;
import java.sql.SQLException;
import java.util.concurrent.Executors;

/** Credits accounts over HTTP with JDBC. The JDK has no JSON parser, so Postgres reads the body. */
public class Consumer {
    public static void main(String[] args) throws IOException {
        var server = HttpServer.create(new InetSocketAddress("127.0.0.1", Integer.parseInt(System.getenv("PORT"))), 0);
        server.createContext("/", Consumer::serve);
        server.setExecutor(Executors.newCachedThreadPool());
        server.start();
    }

    static void serve(HttpExchange exchange) throws IOException {
        var body = new String(exchange.getRequestBody().readAllBytes(), StandardCharsets.UTF_8);
        try {
            credit(exchange.getRequestHeaders().getFirst("Event-Id"), body);
            exchange.sendResponseHeaders(204, -1);
        } catch (SQLException e) {
            System.err.println(e);
            exchange.sendResponseHeaders(500, -1);
        }
        exchange.close();
    }

    static void credit(String id, String body) throws SQLException {
        try (var connection = DriverManager.getConnection(System.getenv("JDBC_URL"));
                var mark = connection.prepareStatement("INSERT INTO processed_events (id) VALUES (?) ON CONFLICT DO NOTHING");
                var credit = connection.prepareStatement("""
                        UPDATE accounts SET balance = balance + amount
                        FROM json_to_record(?::json) AS event (account text, amount bigint) WHERE id = account""")) {
            // Auto-commit is JDBC's default, and makes each statement a transaction of its own.
            connection.setAutoCommit(System.getenv("BROKEN") != null);
            mark.setString(1, id);
            if (mark.executeUpdate() == 1) {
                credit.setString(1, body);
                credit.executeUpdate();
            }
            if (!connection.getAutoCommit()) {
                connection.commit();
            }
        }
    }
}
