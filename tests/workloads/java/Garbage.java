/** Keeps a small heap nearly full, so that collecting it costs more than the program's own work. */
public class Garbage {
    record Order(Order previous, byte[] receipt) {}

    static Order placeOrders(int count) {
        Order last = null;
        for (int i = 0; i < count; i++) {
            last = new Order(last, new byte[16]);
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
