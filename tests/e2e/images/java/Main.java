import java.io.IOException;
import java.net.ServerSocket;
import java.net.Socket;
import java.nio.file.Files;
import java.nio.file.Path;

/** Prints what reached the JVM, then answers every connection to port 8080, unless it runs as a Job. */
public class Main {
    public static void main(String[] arguments) throws Exception {
        Path config = Path.of("/lightrun/agent/agent.config");
        if (Files.exists(config)) {
            System.out.print(Files.readString(config));
        }
        System.out.println("started with flavour " + System.getProperty("flavour"));
        if ("job".equals(System.getProperty("flavour"))) {
            return;
        }
        ServerSocket server = new ServerSocket(8080);
        while (true) {
            try (Socket client = server.accept()) {
                client.getOutputStream().write("ok".getBytes());
            } catch (IOException probeHasHungUp) {
                continue;
            }
        }
    }
}
