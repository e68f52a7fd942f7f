import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.Socket;

/** Holds MIB of small live objects, and runs a full collection for each connection to PORT. */
public class Heap {
    static byte[][] live;

    public static void main(String[] arguments) throws Exception {
        int mib = Integer.parseInt(arguments[0]), port = Integer.parseInt(arguments[1]);
        // Several objects to a page, so that marking them touches every page.
        live = new byte[mib * 1024][];
        for (int i = 0; i < live.length; i++) live[i] = new byte[1008];
        ServerSocket server = new ServerSocket(port, 1, InetAddress.getLoopbackAddress());
        while (true) {
            try (Socket caller = server.accept()) {
                System.gc();
            }
        }
    }
}
