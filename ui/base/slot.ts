// A value that one component knows and a distant one shows. Only that one renders when it changes.

import { useEffect, useState } from 'preact/hooks';

export function createSlot<T>() {
  let current: T | undefined;
  const readers = new Set<(value?: T) => void>();
  const set = (value?: T) => {
    current = value;
    readers.forEach((read) => read(value));
  };
  function useFill(value?: T): void {
    useEffect(() => {
      set(value);
      return () => {
        if (current === value) set(undefined);
      };
    }, [value]);
  }
  function useValue(): T | undefined {
    const [value, setValue] = useState(current);
    useEffect(() => {
      readers.add(setValue);
      setValue(current);
      return () => void readers.delete(setValue);
    }, []);
    return value;
  }
  return { useFill, useValue };
}
