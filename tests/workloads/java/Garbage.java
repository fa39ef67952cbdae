/** Keeps a small heap nearly full, so that collecting it costs more than the program's own work. */
public class Garbage {
    static final class Order {
        final Order previous;
        final byte[] receipt = new byte[16];

        Order(Order previous) {
            this.previous = previous;
        }
    }

    static Order placeOrders(int count) {
        Order last = null;
        for (int i = 0; i < count; i++) {
            last = new Order(last);
        }
        return last;
    }

    public static void main(String[] arguments) {
        Order[] open = new Order[600];
        for (int i = 0; i < Integer.parseInt(arguments[0]); i++) {
            open[i % open.length] = placeOrders(1000);
        }
    }
}
