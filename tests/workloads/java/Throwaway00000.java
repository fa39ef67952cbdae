/** The class that Churn copies. */
public class Throwaway00000 implements Runnable {
    long x = 1;

    @Override
    public void run() {
        for (int i = 0; i < 20_000; i++) x = x * x + i;
    }
}
