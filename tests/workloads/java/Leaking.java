import java.util.Scanner;

/**
 * Leaks sessions beside a busier method whose pages die young, and holds a large table that does not
 * grow. For each number on its input it does that many rounds, then prints the bytes of its sessions.
 */
public class Leaking {
    static final long[] TABLE = new long[8 << 20];
    static Object sink;
    static Session sessions;
    static long count;

    /** 48 bytes, with a header of 12. */
    static class Session {
        Session next;
        long a, b, c, d;
    }

    static class Page {
        long a, b, c, d;
    }

    static void renderPage() {
        for (int i = 0; i < 3000; i++) sink = new Page();
    }

    static void rememberSession() {
        for (int i = 0; i < 1000; i++, count++) {
            Session session = new Session();
            session.next = sessions;
            sessions = session;
        }
    }

    public static void main(String[] arguments) {
        Scanner input = new Scanner(System.in);
        System.out.println("ready");
        while (input.hasNextLong()) {
            for (long rounds = input.nextLong(); rounds > 0; rounds--) {
                renderPage();
                rememberSession();
            }
            System.out.println(48 * count);
        }
    }
}
