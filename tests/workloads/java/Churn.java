import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Paths;

/**
 * Loads, runs and unloads copies of one class under ever new names, so that they take each other's
 * places in the code cache and the metaspace. `even` only runs even numbers, and `odd` only odd ones.
 */
public class Churn {
    static class Loader extends ClassLoader {
        Runnable load(String name, String template) throws Exception {
            byte[] bytes = template.replace("Throwaway00000", name).getBytes(StandardCharsets.ISO_8859_1);
            return (Runnable) defineClass(name, bytes, 0, bytes.length).getConstructor().newInstance();
        }
    }

    static void even(Runnable task) {
        for (int i = 0; i < 400; i++) task.run();
    }

    static void odd(Runnable task) {
        for (int i = 0; i < 400; i++) task.run();
    }

    public static void main(String[] arguments) throws Exception {
        byte[] file = Files.readAllBytes(Paths.get(System.getProperty("java.class.path"), "Throwaway00000.class"));
        String template = new String(file, StandardCharsets.ISO_8859_1);
        System.out.println("ready");
        for (int number = 1; ; number++) {
            Runnable task = new Loader().load("Throwaway" + (10_000 + number), template);
            if (number % 2 == 0) even(task);
            else odd(task);
            if (number % Integer.parseInt(arguments[0]) == 0) System.gc();
        }
    }
}
