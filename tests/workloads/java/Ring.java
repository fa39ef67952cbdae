/** Holds a constant 20 MB, whose blocks live long enough to be promoted before they are dropped. */
public class Ring {
    public static void main(String[] arguments) throws InterruptedException {
        byte[][] ring = new byte[2000][];
        System.out.println("ready");
        for (int i = 0; ; i++) {
            ring[i % ring.length] = new byte[10000];
            if (i % 20 == 0) Thread.sleep(10);
        }
    }
}
